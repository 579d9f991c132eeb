package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Process is a command that has started.
type Process struct {
	cfg Config
	cmd Command

	ctx  context.Context
	kill context.CancelCauseFunc

	streams
	blocks  blocks
	helpers sync.WaitGroup // end by themselves once the command has
	cleanup []func()

	done  chan struct{}
	state *os.ProcessState
	err   error
}

// A launcher starts p's command, which must die when p.ctx ends. It returns a
// function that waits until nothing of the run is left.
type launcher func(p *Process) (wait func() (*os.ProcessState, error), err error)

func newProcess(ctx context.Context, cfg Config, cmd Command) *Process {
	p := &Process{cfg: cfg, cmd: cmd, blocks: blocks{sink: cfg.Blocked}, done: make(chan struct{})}
	p.ctx, p.kill = context.WithCancelCause(ctx)
	return p
}

func (p *Process) start(launch launcher) error {
	var wait func() (*os.ProcessState, error)
	err := p.openStreams()
	if err == nil {
		wait, err = launch(p)
	}
	p.closeChildEnds()
	if err != nil {
		p.release()
		return err
	}
	p.feed()
	timer := time.AfterFunc(p.cfg.Limits.Time, func() { p.kill(&LimitError{"time", p.cfg.Limits.Time.String()}) })
	go func() {
		defer close(p.done)
		p.state, p.err = wait()
		timer.Stop()
		if cause := context.Cause(p.ctx); p.err == nil && cause != nil && !p.state.Success() {
			p.err = cause
		}
		p.release()
		if p.err == nil {
			p.err = p.streamError()
		}
		if p.err == nil && !p.state.Success() {
			p.err = &exec.ExitError{ProcessState: p.state}
		}
		if limit, ok := errors.AsType[*LimitError](p.err); ok {
			p.blocks.report(Block{Limit, limit.Limit})
		}
	}()
	return nil
}

func (p *Process) release() {
	p.kill(nil)
	for _, f := range slices.Backward(p.cleanup) {
		f()
	}
	p.helpers.Wait()
}

// Wait waits until the run has ended and its output is written. The error is
// an [*exec.ExitError] for a status other than 0, a [*LimitError], or the cause
// of the context's end. A confined command that a signal ended has the status
// 128 plus that signal's number.
func (p *Process) Wait() (*os.ProcessState, error) {
	<-p.done
	return p.state, p.err
}

// environment is the command's own variables on top of the given defaults.
func (p *Process) environment(home, tmp string, more ...string) []string {
	defaults := append(baseEnvironment(home, tmp), more...)
	// exec.Cmd knows each system's rules for a name that is given twice.
	env := (&exec.Cmd{Env: append(defaults, p.cmd.Env...)}).Environ()
	return slices.DeleteFunc(env, func(v string) bool { return !strings.Contains(v, "=") })
}
