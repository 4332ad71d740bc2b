//go:build !purego

#include "textflag.h"

// SPLAT fills the 32-bit lanes of y, whose lower half is x.
#define SPLAT(value, x, y) MOVL value, AX; VMOVD AX, x; VPBROADCASTD x, y

// func convolveVector(dst, src []byte, start, count []int, weights []int32, stride int)
TEXT ·convolveVector(SB), NOSPLIT, $0-128
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ start_base+48(FP), R8
	MOVQ start_len+56(FP), R9
	MOVQ count_base+72(FP), R10
	MOVQ weights_base+96(FP), R11
	MOVQ stride+120(FP), R12
	SPLAT($(1<<21), X7, Y7)
	MOVQ $0x0101010100000000, AX
	VMOVQ AX, X6
	VPMOVZXBD X6, Y6 // spreads two weights over two pixels
	XORQ DX, DX
	JMP more

pixel:
	MOVQ (R8)(DX*8), AX
	LEAQ (SI)(AX*4), BX
	MOVQ (R10)(DX*8), CX
	VMOVDQA X7, X0
	TESTQ $1, CX
	JZ pairs
	DECQ CX
	VPMOVZXBD (BX)(CX*4), X1
	VPBROADCASTD (R11)(CX*4), X2
	VPMULLD X1, X2, X1
	VPADDD X1, X0, X0

pairs:
	SUBQ $2, CX
	JL store

pair:
	VPMOVZXBD (BX)(CX*4), Y1
	VPBROADCASTQ (R11)(CX*4), Y2
	VPERMILPS Y6, Y2, Y2
	VPMULLD Y1, Y2, Y1
	VPADDD Y1, Y0, Y0
	SUBQ $2, CX
	JGE pair

store:
	VEXTRACTI128 $1, Y0, X1
	VPADDD X1, X0, X0
	VPSRAD $22, X0, X0
	VPACKSSDW X0, X0, X0
	VPACKUSWB X0, X0, X0
	VMOVD X0, (DI)(DX*4)
	LEAQ (R11)(R12*4), R11
	INCQ DX

more:
	CMPQ DX, R9
	JL pixel
	VZEROUPPER
	RET

// func addRowVector(sums []int32, row []byte, weight int32)
TEXT ·addRowVector(SB), NOSPLIT, $0-52
	MOVQ sums_base+0(FP), DI
	MOVQ sums_len+8(FP), CX
	MOVQ row_base+24(FP), SI
	MOVL weight+48(FP), BX
	SPLAT(BX, X7, Y7)
	XORQ DX, DX
	JMP more

eight:
	VPMOVZXBD (SI)(DX*1), Y0
	VPMULLD Y7, Y0, Y0
	VPADDD (DI)(DX*4), Y0, Y0
	VMOVDQU Y0, (DI)(DX*4)
	ADDQ $8, DX

more:
	CMPQ DX, CX
	JL eight
	VZEROUPPER
	RET

// func roundSumsVector(dst []byte, sums []int32)
TEXT ·roundSumsVector(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ sums_base+24(FP), SI
	SPLAT($(1<<21), X7, Y7)
	XORQ DX, DX
	JMP more

eight:
	VPADDD (SI)(DX*4), Y7, Y0
	VPSRAD $22, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPACKSSDW X1, X0, X0
	VPACKUSWB X0, X0, X0
	VMOVQ X0, (DI)(DX*1)
	ADDQ $8, DX

more:
	CMPQ DX, CX
	JL eight
	VZEROUPPER
	RET
