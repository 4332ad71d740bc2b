//go:build !purego

#include "textflag.h"

// func vendorWord() uint32
TEXT ·vendorWord(SB), NOSPLIT, $0-4
	XORL AX, AX
	XORL CX, CX
	CPUID
	MOVL BX, ret+0(FP)
	RET
