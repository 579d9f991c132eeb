//go:build linux && (amd64 || arm64)

package script

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJumps(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	defer w.Close()

	var s Script
	say := func(text string) *Step {
		return s.Call(syscall.SYS_WRITE, w.Fd(), s.String(text), uintptr(len(text)))
	}
	jump := func(on func(*Label)) {
		over := new(Label)
		on(over)
		say("!")
		s.Mark(over)
	}
	two := say("ab")
	var failed *Step
	jump(func(l *Label) { failed = s.Call(syscall.SYS_CLOSE, 1<<30).OnError(l) })
	jump(func(l *Label) { say("").OnZero(l) })
	jump(func(l *Label) { say("cd").OnResultOf(two, l) })
	jump(func(l *Label) { say("e").OnResultOf(two, l) })
	copied := s.Call(syscall.SYS_DUP, w.Fd())
	s.Call(syscall.SYS_WRITE, 0, s.String("f"), 1).First(copied.Returned())
	s.Call(syscall.SYS_CLOSE).First(copied.Returned()).Then(new(Label))
	require.NoError(t, s.Run())

	got := make([]byte, 16)
	n, _ := r.Read(got)
	assert.Equal(t, "abcde!f", string(got[:n]))
	_, err = failed.Result()
	require.ErrorIs(t, err, syscall.EBADF)
	assert.Equal(t, -2, int(*two.Negated()))
}
