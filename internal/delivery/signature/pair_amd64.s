//go:build !purego

#include "textflag.h"

// X1:X2 and X3:X4 are the two states, and X11 to X14 their values before the block.
// X5 to X8 are the last sixteen words of the message schedule (FIPS 180-4, 6.2.2).

// LOAD reads the nth four words of the block.
#define LOAD(n, w) \
	MOVOU  (16*n)(SI), w; \
	PSHUFB X10, w

// EXPAND replaces the oldest four words, w0, with the next four.
#define EXPAND(w0, w1, w2, w3) \
	SHA256MSG1 w1, w0;     \
	MOVO       w3, X9;     \
	PALIGNR    $4, w2, X9; \
	PADDD      X9, w0;     \
	SHA256MSG2 w3, w0

// ROUNDS does the nth four rounds on both states.
#define ROUNDS(n, w) \
	MOVOU       (16*n)(AX), X0; \
	PADDD       w, X0;          \
	SHA256RNDS2 X0, X1, X2;     \
	SHA256RNDS2 X0, X3, X4;     \
	PSHUFD      $0x0e, X0, X0;  \
	SHA256RNDS2 X0, X2, X1;     \
	SHA256RNDS2 X0, X4, X3

DATA bigEndian<>+0(SB)/8, $0x0405060700010203
DATA bigEndian<>+8(SB)/8, $0x0c0d0e0f08090a0b
GLOBL bigEndian<>(SB), RODATA|NOPTR, $16

// func compress(states *[2]state, blocks []byte, constants *[64]uint32)
TEXT ·compress(SB), NOSPLIT, $0-40
	MOVQ  states+0(FP), DI
	MOVQ  blocks_base+8(FP), SI
	MOVQ  blocks_len+16(FP), CX
	MOVQ  constants+32(FP), AX
	SHRQ  $6, CX
	JZ    done
	MOVOU bigEndian<>(SB), X10
	MOVOU 0(DI), X1
	MOVOU 16(DI), X2
	MOVOU 32(DI), X3
	MOVOU 48(DI), X4

block:
	MOVO X1, X11
	MOVO X2, X12
	MOVO X3, X13
	MOVO X4, X14

	LOAD(0, X5)
	ROUNDS(0, X5)
	LOAD(1, X6)
	ROUNDS(1, X6)
	LOAD(2, X7)
	ROUNDS(2, X7)
	LOAD(3, X8)
	ROUNDS(3, X8)
	EXPAND(X5, X6, X7, X8)
	ROUNDS(4, X5)
	EXPAND(X6, X7, X8, X5)
	ROUNDS(5, X6)
	EXPAND(X7, X8, X5, X6)
	ROUNDS(6, X7)
	EXPAND(X8, X5, X6, X7)
	ROUNDS(7, X8)
	EXPAND(X5, X6, X7, X8)
	ROUNDS(8, X5)
	EXPAND(X6, X7, X8, X5)
	ROUNDS(9, X6)
	EXPAND(X7, X8, X5, X6)
	ROUNDS(10, X7)
	EXPAND(X8, X5, X6, X7)
	ROUNDS(11, X8)
	EXPAND(X5, X6, X7, X8)
	ROUNDS(12, X5)
	EXPAND(X6, X7, X8, X5)
	ROUNDS(13, X6)
	EXPAND(X7, X8, X5, X6)
	ROUNDS(14, X7)
	EXPAND(X8, X5, X6, X7)
	ROUNDS(15, X8)

	PADDD X11, X1
	PADDD X12, X2
	PADDD X13, X3
	PADDD X14, X4
	ADDQ  $64, SI
	DECQ  CX
	JNZ   block

	MOVOU X1, 0(DI)
	MOVOU X2, 16(DI)
	MOVOU X3, 32(DI)
	MOVOU X4, 48(DI)

done:
	RET

// func hasSHAExtensions() bool
// That is bit 29 of EBX in leaf 7, with SSSE3, which is bit 9 of ECX in leaf 1.
TEXT ·hasSHAExtensions(SB), NOSPLIT, $0-1
	MOVB  $0, ret+0(FP)
	XORL  AX, AX
	CPUID
	CMPL  AX, $7
	JLT   done
	MOVL  $1, AX
	CPUID
	BTL   $9, CX
	JCC   done
	MOVL  $7, AX
	XORL  CX, CX
	CPUID
	BTL   $29, BX
	SETCS ret+0(FP)

done:
	RET
