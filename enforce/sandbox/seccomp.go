//go:build linux && (amd64 || arm64)

package sandbox

import (
	"slices"
	"sync"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A filter is the variant of the seccomp program that a run needs.
type filter struct {
	namespaces  bool
	unixSockets bool // Landlock can tell the run's own from the host's
	observe     bool
	runsc       bool // for runsc itself, which has filters of its own
}

// A rule decides a system call, if all of its tests hold. The first such rule
// counts, and a call without one is allowed.
type rule struct {
	call   uint32
	action uint32
	when   []test
}

// A test holds if the low half of an argument, masked, is (or is not) a value.
type test struct {
	arg         uint32
	mask, value uint32
	not         bool
}

func is(arg, value uint32) test     { return test{arg, ^uint32(0), value, false} }
func isNot(arg, value uint32) test  { return test{arg, ^uint32(0), value, true} }
func hasAny(arg, bits uint32) test  { return test{arg, bits, 0, true} }
func hasNone(arg, bits uint32) test { return test{arg, bits, 0, false} }

const (
	allow     = unix.SECCOMP_RET_ALLOW
	supervise = unix.SECCOMP_RET_USER_NOTIF
	pretend   = unix.SECCOMP_RET_ERRNO // succeeds and does nothing
	absent    = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	forbid    = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
)

var programs sync.Map // of filter to *unix.SockFprog

func (f filter) program() *unix.SockFprog {
	if p, ok := programs.Load(f); ok {
		return p.(*unix.SockFprog)
	}
	raw, err := bpf.Assemble(compile(f.rules()))
	if err != nil {
		panic(err) // the rules are constants
	}
	code := make([]unix.SockFilter, len(raw))
	for i, r := range raw {
		code[i] = unix.SockFilter{Code: r.Op, Jt: r.Jt, Jf: r.Jf, K: r.K}
	}
	p := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	programs.Store(f, p)
	return p
}

// newestCall is the last one reviewed. To a run, later ones do not exist, and
// nor do those of another architecture.
const newestCall = unix.SYS_MSEAL

func compile(rules []rule) []bpf.Instruction {
	const numberAt, archAt = 0, 4 // in struct seccomp_data
	slices.SortStableFunc(rules, func(a, b rule) int { return int(a.call) - int(b.call) })
	return append([]bpf.Instruction{
		bpf.LoadAbsolute{Off: archAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: auditArch, SkipTrue: 2},
		bpf.LoadAbsolute{Off: numberAt, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpLessOrEqual, Val: newestCall, SkipTrue: 1},
		bpf.RetConstant{Val: absent},
	}, search(rules)...)
}

// search halves the rules by call number. The kernel runs the program once for
// every call that there is when it loads it, so its depth is part of a start.
func search(rules []rule) []bpf.Instruction {
	first := rules[0].call
	if first == rules[len(rules)-1].call {
		body := decide(rules)
		head := bpf.JumpIf{Cond: bpf.JumpNotEqual, Val: first, SkipTrue: uint8(len(body))}
		return slices.Concat([]bpf.Instruction{head}, body, []bpf.Instruction{bpf.RetConstant{Val: allow}})
	}
	pivot := max(rules[len(rules)/2].call, first+1)
	half := slices.IndexFunc(rules, func(r rule) bool { return r.call >= pivot })
	low := search(rules[:half])
	head := []bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpGreaterOrEqual, Val: pivot, SkipTrue: uint8(len(low))}}
	if len(low) > 255 {
		head = []bpf.Instruction{bpf.JumpIf{Cond: bpf.JumpLessThan, Val: pivot, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(low))}}
	}
	return slices.Concat(head, low, search(rules[half:]))
}

// decide tries the rules of one call in order.
func decide(rules []rule) (code []bpf.Instruction) {
	const argsAt, perTest = 16, 3
	for _, r := range rules {
		for i, t := range r.when {
			fails := bpf.JumpNotEqual
			if t.not {
				fails = bpf.JumpEqual
			}
			code = append(code,
				bpf.LoadAbsolute{Off: argsAt + 8*t.arg, Size: 4},
				bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: t.mask},
				bpf.JumpIf{Cond: fails, Val: t.value, SkipTrue: uint8(perTest*(len(r.when)-1-i) + 1)})
		}
		code = append(code, bpf.RetConstant{Val: r.action})
	}
	return code
}
