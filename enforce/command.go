package enforce

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// A Cmd is a command that goes through the gate when it starts, and then runs
// in its role's sandbox. Its fields and methods are those of [exec.Cmd], and
// like one it cannot be used twice.
type Cmd struct {
	// Args is the program and its arguments.
	Args []string
	// Dir is the working folder. It starts at the gate's root, the default.
	Dir string
	// Env adds to PATH, HOME, TMPDIR and the role's variables. The role must
	// list each one. If Env holds all of [os.Environ], that part is left out.
	Env []string

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// ProcessState is set once Wait has returned, if the command ran.
	ProcessState *os.ProcessState

	gate *Gate
	ctx  context.Context
	err  error // keeps it from starting

	inner, outer []*os.File // the ends of pipes: the command's, and the caller's
	done         chan ending
}

type ending struct {
	state    *os.ProcessState
	withheld bool
	err      error
}

// Command returns a command for the session in ctx. Ending ctx kills it and
// all that it started. For a shell command, use "sh", "-c", script: the gate
// parses the script and judges each part.
func (g *Gate) Command(ctx context.Context, name string, arg ...string) *Cmd {
	return &Cmd{Args: append([]string{name}, arg...), gate: g, ctx: ctx}
}

// String returns the command's words, for people and not for a shell.
func (c *Cmd) String() string { return strings.Join(c.Args, " ") }

// Start starts the command if the gate lets it through, and otherwise returns
// a [*Refusal]. If the error is nil, call Wait.
func (c *Cmd) Start() error {
	if c.done != nil {
		return errors.New("the command was already started")
	}
	if c.err != nil {
		closeAll(c.inner, c.outer)
		return c.err
	}
	r, err := c.gate.startRun(c)
	if err != nil {
		closeAll(c.inner, c.outer)
		c.err = err
		return err
	}
	c.done = make(chan ending, 1)
	// A pipe that nobody reads must not hold up a command that is being killed.
	stop := context.AfterFunc(r.ctx, func() {
		for _, f := range c.inner {
			_ = f.SetWriteDeadline(time.Now())
		}
	})
	go func() {
		defer close(c.done)
		e := r.wait()
		stop()
		closeAll(c.inner)
		c.done <- e
	}()
	return nil
}

// Wait waits for the command to end. The error is an [*exec.ExitError] for a
// status other than 0, a LimitError of the sandbox, the cause of the context's
// end, or [ErrRan].
func (c *Cmd) Wait() error { return c.wait().err }

func (c *Cmd) wait() ending {
	if c.done == nil {
		return ending{err: errors.New("the command was not started")}
	}
	e, first := <-c.done
	if !first {
		return ending{err: errors.New("the command was already waited for")}
	}
	closeAll(c.outer)
	c.ProcessState = e.state
	return e
}

// Run starts the command and waits for it.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// Output runs the command and returns its standard output. If Stderr is nil,
// an [*exec.ExitError] holds the standard error.
func (c *Cmd) Output() ([]byte, error) {
	var stderr bytes.Buffer
	if c.Stderr == nil {
		c.Stderr = &stderr
	}
	out, err := c.collect(false)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		exit.Stderr = stderr.Bytes()
	}
	return out, err
}

// CombinedOutput runs the command and returns both of its output streams as one.
func (c *Cmd) CombinedOutput() ([]byte, error) { return c.collect(true) }

func (c *Cmd) collect(both bool) ([]byte, error) {
	if c.Stdout != nil || both && c.Stderr != nil {
		return nil, errStreamSet
	}
	var out bytes.Buffer
	if c.Stdout = &out; both {
		c.Stderr = &out
	}
	if err := c.Start(); err != nil {
		return nil, err
	}
	e := c.wait()
	if e.withheld {
		return nil, e.err
	}
	return out.Bytes(), e.err
}

var errStreamSet = errors.New("the command has started, or that stream is already set")

// StdinPipe returns a pipe to the command's input. Wait closes it.
func (c *Cmd) StdinPipe() (io.WriteCloser, error) {
	r, w, err := c.pipe(c.Stdin == nil)
	if err != nil {
		return nil, err
	}
	c.Stdin, c.inner, c.outer = r, append(c.inner, r), append(c.outer, w)
	return w, nil
}

// StdoutPipe returns a pipe from the command's output. Wait closes it, so read first.
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stdout) }

// StderrPipe is [Cmd.StdoutPipe] for the standard error.
func (c *Cmd) StderrPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stderr) }

func (c *Cmd) outputPipe(stream *io.Writer) (io.ReadCloser, error) {
	r, w, err := c.pipe(*stream == nil)
	if err != nil {
		return nil, err
	}
	*stream, c.inner, c.outer = w, append(c.inner, w), append(c.outer, r)
	return r, nil
}

func (c *Cmd) pipe(free bool) (r, w *os.File, err error) {
	if !free || c.done != nil {
		return nil, nil, errStreamSet
	}
	return os.Pipe()
}

func closeAll(lists ...[]*os.File) {
	for _, f := range slices.Concat(lists...) {
		f.Close()
	}
}
