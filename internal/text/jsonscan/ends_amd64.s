//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// A block is 64 bytes, held in Y0 and Y1, and a mask has one bit for each of them.
//
//	SI   the document          R8   the block's position     R9   the last position with a whole block
//	DI   where the next end goes                             R10  all ones if the block starts inside a string
//	R11  1 if the block starts with an escaped byte          R12  the oddities met
//	AX   the mask of quotes    BX   the mask of bytes inside strings, with their opening quotes

#define SPLAT(c, x, y) MOVL $c, AX; VMOVD AX, x; VPBROADCASTB x, y

#define MASK(low, high, mask) VPMOVMSKB low, mask; VPMOVMSKB high, DX; SHLQ $32, DX; ORQ DX, mask

#define COMPARE \
	VPCMPEQB Y0, Y10, Y2; VPCMPEQB Y1, Y10, Y3; MASK(Y2, Y3, AX); \
	VPCMPEQB Y0, Y11, Y4; VPCMPEQB Y1, Y11, Y5; \
	VPCMPGTB Y0, Y12, Y6; VPCMPGTB Y1, Y12, Y7

// Multiplying by all ones without carries makes each bit the parity of those up to it.
#define INSIDE VMOVQ AX, X2; VPCLMULQDQ $0, X13, X2, X2; VMOVQ X2, BX; XORQ R10, BX

#define PUT(at) TZCNTQ AX, DX; ADDL R8, DX; MOVW DX, at; BLSRQ AX, AX

// func findEnds(doc []byte, ends []uint16) (met oddities)
TEXT ·findEnds(SB), NOSPLIT, $0-56
	MOVQ     doc_base+0(FP), SI
	MOVQ     doc_len+8(FP), R9
	MOVQ     ends_base+24(FP), DI
	SUBQ     $64, R9
	SPLAT(0x22, X10, Y10)           // a quote
	SPLAT(0x5c, X11, Y11)           // a backslash
	SPLAT(0x20, X12, Y12)           // as signed bytes, control characters and those outside ASCII are below this
	VPCMPEQB X13, X13, X13
	XORL     R8, R8
	XORL     R10, R10
	XORL     R11, R11
	XORL     R12, R12

	PCALIGN $32

block:
	VMOVDQU   (SI)(R8*1), Y0
	VMOVDQU   32(SI)(R8*1), Y1
	COMPARE
	VPOR      Y4, Y5, Y2
	VPOR      Y6, Y7, Y3
	VPOR      Y2, Y3, Y2
	VPMOVMSKB Y2, CX
	ORL       R11, CX
	JNZ       oddBlock
	INSIDE

put:
	// Ends are written four at a time, to spare a branch that cannot be predicted. Those too many are overwritten.
	ANDNQ   AX, BX, AX
	SARQ    $63, BX
	MOVQ    BX, R10
	POPCNTQ AX, CX
	LEAQ    (DI)(CX*2), CX

putFour:
	PUT(0(DI))
	PUT(2(DI))
	PUT(4(DI))
	PUT(6(DI))
	LEAQ 8(DI), DI
	JNZ  putFour
	MOVQ CX, DI

	ADDQ $64, R8
	CMPQ R8, R9
	JLE  block

	// The rest is read as the document's last 64 bytes, and CX of them are shifted out of each mask.
	MOVQ    R8, CX
	SUBQ    R9, CX
	CMPQ    CX, $64
	JGE     done
	VMOVDQU (SI)(R9*1), Y0
	VMOVDQU 32(SI)(R9*1), Y1
	COMPARE
	SHRXQ   CX, AX, AX
	JMP     oddities

oddBlock:
	XORL CX, CX

oddities:
	MASK(Y0, Y1, BX)
	MASK(Y6, Y7, R13)
	XORQ  BX, R13         // the control characters
	SHRXQ CX, R13, R13
	TESTQ BX, BX
	JZ    backslashes
	ORQ   $const_beyondASCII, R12

backslashes:
	MASK(Y4, Y5, BX)
	SHRXQ CX, BX, BX
	MOVQ  R11, DX
	XORL  R11, R11

escaped:
	// DX has the bit of an escaped byte, which is neither a quote nor the start of an escape.
	ANDNQ AX, DX, AX
	ANDNQ BX, DX, BX
	JZ    controls
	ORQ   $const_escapes, R12
	BLSIQ BX, DX
	XORQ  DX, BX
	ADDQ  DX, DX
	ADCQ  $0, R11
	JMP   escaped

controls:
	INSIDE
	TESTQ BX, R13
	JZ    put
	ORQ   $const_brokenString, R12
	JMP   put

done:
	ANDQ $const_brokenString, R10
	ORQ  R10, R12
	MOVQ R12, met+48(FP)
	VZEROUPPER
	RET
