//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// Hardly any read checks its bounds. The last byte is a closing bracket, so another follows every byte that is not one,
// and the position is checked after each that is.
//
//	SI   the document     R9   its length         AX   the position      DI  the end of the next string
//	R10  the sieve        R11  the spots          R15  the offset of the next free spot
//	R14  the offset of this value's spot, or 0    R12  the same for its container
//	R8   the container: ARRAY or not, and in the low byte its depth's bit in the sieve, or 0 if it has no spot
//	R13  the depth; the frame has R8 and R12 for each open container

#define ARRAY 0x100
// The frame has STACK bytes, and then four for each of MaxDepth containers.
#define STACK 16
#define spotsEnd 0(SP)

#define PEEK MOVBLZX (SI)(AX*1), CX

// SPACE goes back to again after one byte of white space, and refuses anything else. The byte is in CX.
#define SPACE(again) \
	CMPL CX, $0x20; JA refuse; MOVQ $0x100002600, DX; BTQ CX, DX; JCC refuse; INCL AX; JMP again

// NEXTDIGIT moves on one byte. The flags then say "above" unless that is a digit.
#define NEXTDIGIT INCL AX; PEEK; LEAL -0x30(CX), DX; CMPL DX, $9

// NEWSPOT starts a spot at AX, with the keyEnd in BX.
#define NEWSPOT \
	CMPQ R15, spotsEnd; JAE refuse; \
	MOVL R15, R14; ADDL $const_spotSize, R15; \
	MOVW AX, spot_start(R11)(R14*1); MOVW BX, spot_keyEnd(R11)(R14*1); MOVW R12, spot_container(R11)(R14*1); \
	MOVL $0, spot_path(R11)(R14*1)

// OPEN enters the container at AX.
#define OPEN \
	CMPL R13, $const_MaxDepth; JEQ refuse; \
	MOVW R8, STACK(SP)(R13*4); MOVW R12, (STACK+2)(SP)(R13*4); INCL R13; \
	MOVL R14, R12; ROLB $1, R8; MOVBLZX R8, R8; TESTL R14, R14; CMOVLEQ R14, R8; INCL AX

// func outline(doc []byte, ends []uint16, spots []spot, sieve *sieve, met oddities) int
TEXT ·outline(SB), 0, $1040-96
	MOVQ    doc_base+0(FP), SI
	MOVQ    doc_len+8(FP), R9
	MOVQ    ends_base+24(FP), DI
	MOVQ    spots_base+48(FP), R11
	MOVQ    spots_len+56(FP), DX
	IMULQ   $const_spotSize, DX
	MOVQ    DX, spotsEnd
	MOVQ    sieve+72(FP), R10
	MOVL    $(const_documentSpot*const_spotSize), R14
	LEAL    const_spotSize(R14), R15
	TESTQ   R10, R10
	CMOVLEQ R10, R14
	MOVL    $0x80, R8
	XORL    AX, AX
	XORL    R12, R12
	XORL    R13, R13

document:
	PEEK
	CMPL CX, $0x7b
	JEQ  object
	CMPL CX, $0x5b
	JEQ  array
	SPACE(document)

object:
	OPEN

firstKey:
	PEEK
	CMPL CX, $0x22
	JEQ  member
	CMPL CX, $0x7d
	JEQ  close
	SPACE(firstKey)

	PCALIGN $32

member:
	MOVWLZX (DI), BX
	XORL    R14, R14
	TESTL   R8, R8
	JNZ     sift

sifted:
	CMPB    1(SI)(BX*1), $0x3a
	JNE     spaceAfterKey
	CMPB    2(SI)(BX*1), $0x22
	JNE     noString
	MOVWLZX 2(DI), AX
	ADDQ    $4, DI
	INCL    AX

afterMember:
	MOVW AX, spot_end(R11)(R14*1)

commaInObject:
	CMPB (SI)(AX*1), $0x2c
	JNE  endOfObject
	INCL AX

nextKey:
	CMPB (SI)(AX*1), $0x22
	JEQ  member
	PEEK
	SPACE(nextKey)

endOfObject:
	PEEK
	CMPL CX, $0x7d
	JEQ  close
	SPACE(commaInObject)

sift:
	// This is keyHash.
	MOVBLZX 1(SI)(AX*1), CX
	MOVBLZX 2(SI)(AX*1), DX
	LEAL    (CX)(DX*4), CX
	MOVBLZX -1(SI)(BX*1), DX
	LEAL    (CX)(DX*2), CX
	MOVL    BX, DX
	SUBL    AX, DX
	LEAL    (CX)(DX*8), CX
	MOVBLZX CX, CX
	TESTB   R8, sieve_keys(R10)(CX*1)
	JNZ     wanted
	TESTQ   $const_escapes, met+80(FP)
	JZ      sifted

	// A key with a backslash may stand for any other.
	MOVL AX, DX

keyByte:
	INCL DX
	CMPL DX, BX
	JEQ  sifted
	CMPB (SI)(DX*1), $0x5c
	JNE  keyByte

wanted:
	NEWSPOT
	LEAQ    const_shortKeyBytes(AX), DX
	CMPQ    DX, R9
	JAE     sifted
	IMULL   $shortKey__size, CX
	LEAQ    sieve_shortKeys(R10)(CX*1), CX
	VMOVDQU 1(SI)(AX*1), X0
	VPXOR   shortKey_text(CX), X0, X0
	VPTEST  shortKey_mask(CX), X0
	JNZ     sifted
	MOVL    spot_path(R11)(R12*1), DX
	CMPL    DX, shortKey_parent(CX)
	JNE     sifted
	MOVL    shortKey_path(CX), DX
	MOVL    DX, spot_path(R11)(R14*1)
	JMP     sifted

spaceAfterKey:
	LEAL 1(BX), AX
	ADDQ $2, DI

colon:
	PEEK
	CMPL CX, $0x3a
	JEQ  afterColon
	SPACE(colon)

afterColon:
	INCL AX
	JMP  value

noString:
	LEAL 2(BX), AX
	ADDQ $2, DI

value:
	PEEK
	LEAL -0x31(CX), DX
	CMPL DX, $8
	JLS  integer
	CMPL CX, $0x7b
	JEQ  object
	CMPL CX, $0x22
	JEQ  string
	CMPL CX, $0x5b
	JA   literal
	JEQ  array
	CMPL CX, $0x30
	JEQ  zero
	CMPL CX, $0x2d
	JEQ  minus
	SPACE(value)

string:
	MOVWLZX (DI), AX
	ADDQ    $2, DI
	INCL    AX
	JMP     afterValue

literal:
	ADDL $4, AX
	CMPQ AX, R9
	JAE  refuse
	MOVL -4(SI)(AX*1), CX
	CMPL CX, $0x6c6c756e  // null
	JEQ  afterValue
	CMPL CX, $0x65757274  // true
	JEQ  afterValue
	CMPL CX, $0x736c6166  // fals
	JNE  refuse
	CMPB (SI)(AX*1), $0x65
	JNE  refuse
	INCL AX
	JMP  afterValue

minus:
	NEXTDIGIT
	JA   refuse
	CMPL CX, $0x30
	JNE  integer

zero:
	INCL AX
	PEEK
	JMP  fraction

integer:
	NEXTDIGIT
	JLS integer

fraction:
	CMPL CX, $0x2e
	JNE  exponent
	NEXTDIGIT
	JA   refuse

fractionDigits:
	NEXTDIGIT
	JLS fractionDigits

exponent:
	ORL  $0x20, CX
	CMPL CX, $0x65
	JNE  afterValue
	NEXTDIGIT
	JLS  exponentDigits
	CMPL CX, $0x2b
	JEQ  signed
	CMPL CX, $0x2d
	JNE  refuse

signed:
	NEXTDIGIT
	JA refuse

exponentDigits:
	NEXTDIGIT
	JLS exponentDigits

afterValue:
	TESTL $ARRAY, R8
	JZ    afterMember
	MOVW  AX, spot_end(R11)(R14*1)

commaInArray:
	PEEK
	CMPL CX, $0x2c
	JEQ  nextElement
	CMPL CX, $0x5d
	JEQ  close
	SPACE(commaInArray)

array:
	OPEN
	ORL $ARRAY, R8

firstElement:
	PEEK
	CMPL CX, $0x5d
	JEQ  close
	CMPL CX, $0x20
	JA   element
	SPACE(firstElement)

nextElement:
	INCL AX

spaceBeforeElement:
	PEEK
	CMPL CX, $0x20
	JA   element
	SPACE(spaceBeforeElement)

element:
	XORL  R14, R14
	TESTB R8, R8
	JZ    value
	TESTB R8, sieve_indexes(R10)
	JZ    value
	XORL  BX, BX
	NEWSPOT
	JMP   value

close:
	INCL    AX
	DECL    R13
	JZ      end
	MOVL    R12, R14
	MOVWLZX STACK(SP)(R13*4), R8
	MOVWLZX (STACK+2)(SP)(R13*4), R12
	CMPQ    AX, R9
	JB      afterValue

refuse:
	MOVQ $0, ret+88(FP)
	RET

end:
	CMPQ AX, R9
	JNE  refuse
	SHRL $4, R15      // by spotSize
	MOVQ R15, ret+88(FP)
	RET
