#include "go_asm.h"
#include "textflag.h"

// func run(first *Step)
// After a clone two processes share this stack, so nothing here may write to it.
TEXT ·run(SB), NOSPLIT|NOFRAME, $0-8
	MOVD first+0(FP), R19

loop:
	MOVD Step_first(R19), R0
	MOVD (R0), R0
	MOVD (Step_args+8)(R19), R1
	MOVD (Step_args+16)(R19), R2
	MOVD (Step_args+24)(R19), R3
	MOVD (Step_args+32)(R19), R4
	MOVD (Step_args+40)(R19), R5
	MOVD Step_trap(R19), R8
	SVC

	// A clone's child leaves the result to its parent.
	MOVD Step_ifZero(R19), R2
	CBZ  R0, jump

	MOVD R0, Step_result(R19)
	NEG  R0, R1
	MOVD R1, Step_negated(R19)
	MOVD Step_ifError(R19), R2
	CMP  $4096, R1
	BLO  jump

	MOVD Step_ifWanted(R19), R2
	MOVD Step_want(R19), R1
	MOVD (R1), R1
	CMP  R0, R1
	BEQ  jump
	MOVD Step_next(R19), R2

jump:
	MOVD R2, R19
	CBNZ R19, loop
	RET
