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

// Turns RRRR GGGG BBBB AAAA into four pixels.
DATA interleave<>+0(SB)/8, $0x0d0905010c080400
DATA interleave<>+8(SB)/8, $0x0f0b07030e0a0602
GLOBL interleave<>(SB), RODATA|NOPTR, $16

// func fromJPEGVector(dst, luma, cb, cr []byte)
TEXT ·fromJPEGVector(SB), NOSPLIT, $0-96
	MOVQ dst_base+0(FP), DI
	MOVQ luma_base+24(FP), SI
	MOVQ luma_len+32(FP), CX
	MOVQ cb_base+48(FP), R8
	MOVQ cr_base+72(FP), R9
	VBROADCASTI128 interleave<>(SB), Y7
	SPLAT($128, X8, Y8)
	SPLAT($255, X9, Y9)
	SPLAT($(1<<15), X10, Y10)
	SPLAT($91881, X11, Y11)
	SPLAT($22554, X12, Y12)
	SPLAT($46802, X13, Y13)
	SPLAT($116130, X14, Y14)
	XORQ DX, DX
	JMP more

eight:
	VPMOVZXBD (SI)(DX*1), Y0
	VPMOVZXBD (R8)(DX*1), Y1
	VPMOVZXBD (R9)(DX*1), Y2
	VPSLLD $16, Y0, Y0
	VPADDD Y10, Y0, Y0
	VPSUBD Y8, Y1, Y1
	VPSUBD Y8, Y2, Y2
	VPMULLD Y11, Y2, Y3
	VPADDD Y0, Y3, Y3 // red
	VPMULLD Y14, Y1, Y4
	VPADDD Y0, Y4, Y4 // blue
	VPMULLD Y12, Y1, Y1
	VPMULLD Y13, Y2, Y2
	VPSUBD Y1, Y0, Y0
	VPSUBD Y2, Y0, Y0 // green
	VPSRAD $16, Y3, Y3
	VPSRAD $16, Y0, Y0
	VPSRAD $16, Y4, Y4
	VPACKSSDW Y0, Y3, Y3
	VPACKSSDW Y9, Y4, Y4
	VPACKUSWB Y4, Y3, Y3
	VPSHUFB Y7, Y3, Y3
	VMOVDQU Y3, (DI)(DX*4)
	ADDQ $8, DX

more:
	CMPQ DX, CX
	JL eight
	VZEROUPPER
	RET

// COLUMNS sets y to 3*near + far for 16 samples.
#define COLUMNS(offset, y) \
	VPMOVZXBW offset(SI)(DX*1), y; \
	VPMOVZXBW offset(R8)(DX*1), Y3; \
	VPMULLW Y7, y, y; \
	VPADDW Y3, y, y

// func doubleVector(dst, near, far []byte, evenBias, oddBias uint32)
TEXT ·doubleVector(SB), NOSPLIT, $0-80
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ near_base+24(FP), SI
	MOVQ far_base+48(FP), R8
	MOVL evenBias+72(FP), AX
	VMOVD AX, X5
	VPBROADCASTW X5, Y5
	MOVL oddBias+76(FP), AX
	VMOVD AX, X6
	VPBROADCASTW X6, Y6
	SPLAT($0x00030003, X7, Y7)
	SHRQ $1, CX
	XORQ DX, DX
	JMP more

sixteen:
	COLUMNS(0, Y0)
	COLUMNS(1, Y1)
	COLUMNS(2, Y2)
	VPMULLW Y7, Y1, Y1
	VPADDW Y1, Y0, Y0
	VPADDW Y1, Y2, Y2
	VPADDW Y5, Y0, Y0
	VPADDW Y6, Y2, Y2
	VPSRLW $4, Y0, Y0
	VPSRLW $4, Y2, Y2
	VPSLLW $8, Y2, Y2
	VPOR Y2, Y0, Y0
	VMOVDQU Y0, (DI)(DX*2)
	ADDQ $16, DX

more:
	CMPQ DX, CX
	JL sixteen
	VZEROUPPER
	RET
