//go:build linux && (amd64 || arm64)

// Package script runs a prepared list of system calls without the Go runtime.
//
// A sandbox is set up between clone and exec, where no Go code can run, and
// [syscall.SysProcAttr] has no place for mounts, Landlock or seccomp. A script
// fills that gap without starting the host program again. Its interpreter uses
// registers alone, so a step may clone with CLONE_VM: the child goes on with
// the script, and starting it costs the same however large the host's heap is.
//
// A script must block all signals before it clones, and a child's steps must
// end in exit or exec. The Script must stay reachable until they have.
package script

import (
	"fmt"
	"strings"
	"syscall"
	"unsafe"
)

// A Script is a list of steps, run in order unless one of them jumps.
type Script struct {
	steps   []*Step
	kept    []unsafe.Pointer
	subject string
	err     error
}

// A Step is one system call.
type Step struct {
	// The interpreter reads these, and jumps by the first case that holds.
	trap                            uintptr
	args                            [6]uintptr
	first                           *uintptr // where the first argument is
	want                            *uintptr
	ifError, ifZero, ifWanted, next *Step

	// The interpreter writes these.
	result, negated uintptr

	onError, onZero, onWanted, then *Label
	subject                         string
}

// A Label is a place to jump to. One that is never marked ends the script.
type Label struct{ after int }

// run interprets steps from first until one has no successor.
func run(first *Step)

// About names what the steps that follow are for, as [Script.Failure] tells it.
func (s *Script) About(subject string) { s.subject = subject }

// Call adds a step. Unless the step says otherwise, an error ends the process.
func (s *Script) Call(trap uintptr, args ...uintptr) *Step {
	step := &Step{trap: trap, subject: s.subject}
	copy(step.args[:], args)
	step.first, step.want = &step.args[0], &step.result
	s.steps = append(s.steps, step)
	return step
}

// Try adds a step whose error does not matter.
func (s *Script) Try(trap uintptr, args ...uintptr) *Step {
	step := s.Call(trap, args...)
	return step.OnError(s.Here())
}

// Mark puts l at the next step to be added.
func (s *Script) Mark(l *Label) { l.after = len(s.steps) }

// Here returns a label for the next step to be added.
func (s *Script) Here() *Label { return &Label{len(s.steps)} }

// OnError jumps to l if the call fails.
func (t *Step) OnError(l *Label) *Step { t.onError = l; return t }

// OnZero jumps to l if the call returns zero.
func (t *Step) OnZero(l *Label) *Step { t.onZero = l; return t }

// OnResultOf jumps to l if the call returns what other did.
func (t *Step) OnResultOf(other *Step, l *Label) *Step {
	t.want, t.onWanted = &other.result, l
	return t
}

// Then jumps to l if no other jump applies.
func (t *Step) Then(l *Label) *Step { t.then = l; return t }

// First makes the step read its first argument from p when it runs.
func (t *Step) First(p *uintptr) *Step { t.first = p; return t }

// Returned is where the step leaves its result.
func (t *Step) Returned() *uintptr { return &t.result }

// Negated is where the step leaves minus its result.
func (t *Step) Negated() *uintptr { return &t.negated }

// Result is what the call last returned, other than zero.
func (t *Step) Result() (int, error) {
	if t.negated > 0 && t.negated < 4096 {
		return 0, syscall.Errno(t.negated)
	}
	return int(t.result), nil
}

// Pointer makes p an argument, and keeps it in place as long as s.
func Pointer[T any](s *Script, p *T) uintptr {
	s.kept = append(s.kept, unsafe.Pointer(p))
	return uintptr(unsafe.Pointer(p))
}

// String makes text an argument.
func (s *Script) String(text string) uintptr {
	if strings.ContainsRune(text, 0) {
		s.err = fmt.Errorf("%q holds a NUL byte", text)
	}
	return Pointer(s, unsafe.StringData(text+"\x00"))
}

// Strings makes an argument list as execve takes it.
func (s *Script) Strings(texts []string) uintptr {
	list := make([]uintptr, len(texts)+1)
	for i, text := range texts {
		list[i] = s.String(text)
	}
	return Pointer(s, &list[0])
}

// Run runs the script, and returns when the calling thread comes to its end.
func (s *Script) Run() error {
	if s.err != nil {
		return s.err
	}
	abort := s.Call(syscall.SYS_EXIT_GROUP, 127)
	at := func(l *Label, otherwise *Step) *Step {
		switch {
		case l == nil:
			return otherwise
		case l.after == 0:
			return nil
		}
		return s.steps[l.after]
	}
	for i, t := range s.steps[:len(s.steps)-1] {
		t.next = at(t.then, s.steps[i+1])
		t.ifError, t.ifZero, t.ifWanted = at(t.onError, abort), at(t.onZero, t.next), at(t.onWanted, t.next)
	}
	run(s.steps[0])
	return nil
}

// Failure returns the error that ended a process, and what its step was about.
func (s *Script) Failure() (subject string, err error) {
	for _, t := range s.steps {
		if t.onError != nil {
			continue
		}
		if _, err := t.Result(); err != nil {
			return t.subject, err
		}
	}
	return "", nil
}
