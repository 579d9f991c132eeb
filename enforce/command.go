package enforce

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/command"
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

	pipes command.Pipes
	done  chan ending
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

// Wrap returns a command that does through the gate what cmd would do. Start
// that one, and ask it for any pipes: cmd itself is only read, and ctx stands in
// for its context. A program that cmd has by name is looked up on the safe PATH.
func (g *Gate) Wrap(ctx context.Context, cmd *exec.Cmd) *Cmd {
	c := g.Command(ctx, cmd.Path, cmd.Args[min(1, len(cmd.Args)):]...)
	if len(cmd.Args) > 0 {
		if found, _ := exec.LookPath(cmd.Args[0]); found == cmd.Path {
			c.Args[0] = cmd.Args[0]
		}
	}
	c.Env, c.Stdin, c.Stdout, c.Stderr = cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr
	if c.err = command.Wrappable(cmd); c.err == nil && cmd.Dir != "" {
		c.Dir, c.err = filepath.Abs(cmd.Dir)
	}
	return c
}

// String returns the command's words, for people and not for a shell.
func (c *Cmd) String() string { return strings.Join(c.Args, " ") }

// Start starts the command if the gate lets it through, and otherwise returns
// a [*Refusal]. If the error is nil, call Wait.
func (c *Cmd) Start() error {
	if c.done != nil {
		return errors.New("the command was already started")
	}
	r := new(run)
	if c.err == nil {
		c.err = r.begin(c)
	}
	if c.err != nil {
		c.pipes.Close()
		return c.err
	}
	c.done = make(chan ending, 1)
	stop := context.AfterFunc(r.ctx, c.pipes.Interrupt)
	go func() {
		defer close(c.done)
		e := r.wait()
		stop()
		c.pipes.Finish()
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
	c.pipes.Close()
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
	if c.Stdin != nil || c.done != nil {
		return nil, errStreamSet
	}
	return c.pipes.Input(&c.Stdin)
}

// StdoutPipe returns a pipe from the command's output. Wait closes it, so read first.
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stdout) }

// StderrPipe is [Cmd.StdoutPipe] for the standard error.
func (c *Cmd) StderrPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stderr) }

func (c *Cmd) outputPipe(stream *io.Writer) (io.ReadCloser, error) {
	if *stream != nil || c.done != nil {
		return nil, errStreamSet
	}
	return c.pipes.Output(stream)
}
