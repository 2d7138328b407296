#include "textflag.h"

// FINISH takes the sum of a part from its first CX bytes to its end, and leaves 0 in it if it is the one before the part.
#define FINISH(lengthAt, part, sum, words, bytes, done) \
	MOVQ   lengthAt(DI), R13   \
	SUBQ   CX, R13             \
	MOVQ   CX, R12             \
words:                         \
	CMPQ   R13, $8             \
	JLT    bytes               \
	CRC32Q (part)(R12*1), sum  \
	ADDQ   $8, R12             \
	SUBQ   $8, R13             \
	JMP    words               \
bytes:                         \
	TESTQ  R13, R13            \
	JZ     done                \
	CRC32B (part)(R12*1), sum  \
	INCQ   R12                 \
	DECQ   R13                 \
	JMP    bytes               \
done:                          \
	NOTL   sum                 \
	XORL   -4(part), sum

// func mismatches(parts *[4][]byte, common int, seed uint32) uint32
TEXT ·mismatches(SB), NOSPLIT, $0-28
	MOVQ parts+0(FP), DI
	MOVQ common+8(FP), R12
	MOVQ 0(DI), R8
	MOVQ 24(DI), R9
	MOVQ 48(DI), R10
	MOVQ 72(DI), R11

	// The four sums.
	MOVL seed+16(FP), AX
	NOTL AX
	MOVL AX, BX
	MOVL AX, DX
	MOVL AX, SI

	XORQ CX, CX
	JMP  test

together:
	CRC32Q (R8)(CX*1), AX
	CRC32Q (R9)(CX*1), BX
	CRC32Q (R10)(CX*1), DX
	CRC32Q (R11)(CX*1), SI
	ADDQ   $8, CX

test:
	CMPQ CX, R12
	JLT  together

	FINISH(8, R8, AX, words0, bytes0, done0)
	FINISH(32, R9, BX, words1, bytes1, done1)
	FINISH(56, R10, DX, words2, bytes2, done2)
	FINISH(80, R11, SI, words3, bytes3, done3)
	ORL  BX, AX
	ORL  DX, AX
	ORL  SI, AX
	MOVL AX, ret+24(FP)
	RET
