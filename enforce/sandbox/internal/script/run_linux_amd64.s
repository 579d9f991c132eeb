#include "go_asm.h"
#include "textflag.h"

// func run(first *Step)
// After a clone two processes share this stack, so nothing here may write to it.
TEXT ·run(SB), NOSPLIT|NOFRAME, $0-8
	MOVQ first+0(FP), BX

loop:
	MOVQ Step_first(BX), DI
	MOVQ (DI), DI
	MOVQ (Step_args+8)(BX), SI
	MOVQ (Step_args+16)(BX), DX
	MOVQ (Step_args+24)(BX), R10
	MOVQ (Step_args+32)(BX), R8
	MOVQ (Step_args+40)(BX), R9
	MOVQ Step_trap(BX), AX
	SYSCALL

	// A clone's child leaves the result to its parent.
	MOVQ  Step_ifZero(BX), DX
	TESTQ AX, AX
	JEQ   jump

	MOVQ AX, Step_result(BX)
	MOVQ AX, CX
	NEGQ CX
	MOVQ CX, Step_negated(BX)
	MOVQ Step_ifError(BX), DX
	CMPQ CX, $4096
	JCS  jump

	MOVQ Step_ifWanted(BX), DX
	MOVQ Step_want(BX), CX
	CMPQ AX, (CX)
	JEQ  jump
	MOVQ Step_next(BX), DX

jump:
	MOVQ  DX, BX
	TESTQ BX, BX
	JNE   loop
	RET
