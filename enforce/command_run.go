package enforce

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/command"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// A run is the adapter for a command, on its way through the pipeline and the sandbox.
type run struct {
	call *call
	ctx  context.Context
	kill context.CancelCauseFunc

	input   canon.Payload
	setting command.Setting
	command sandbox.Command
	process *sandbox.Process
	labels  []string // of the files that it could read
	output  command.Output
}

// begin begins the call, and starts what was judged.
func (r *run) begin(cmd *Cmd) (err error) {
	args := command.Args(cmd.Args, cmd.Dir, cmd.Env, cmd.Stdin, &r.input)
	if r.call, err = cmd.gate.begin(cmd.ctx, request{tool: verdict.Exec, args: args, adapter: r}); err != nil {
		return err
	}
	r.ctx, r.kill = context.WithCancelCause(r.call.ctx)
	if err = r.start(cmd); err != nil {
		r.kill(err)
		_, err = r.call.end(&outcome{err: NoEffect(err)})
	}
	return err
}

// examine has the command judged with the PATH that it will have.
func (r *run) examine(c *call) error {
	r.input.Restore(c.Action.Args)
	scope, env, err := c.Confine()
	if err != nil {
		return err
	}
	r.setting = command.Setting{Scope: scope, Env: env, Resolver: c.Resolver, Kind: sandbox.None}
	if c.Sandboxed() {
		r.setting.Kind = sandbox.Kind(c.Isolation)
	}
	r.setting.Note(c.Action.Args)
	return nil
}

func (r *run) prepare(c *call) (err error) {
	c.AllowConditionsOn("argv", "dir", "env")
	if r.command, err = r.setting.Command(c.Action.Args); err != nil {
		c.Tighten(guard.BadArgs(err))
	}
	return nil
}

func (r *run) start(cmd *Cmd) (err error) {
	if r.command.Path == "" {
		return fmt.Errorf("%w; the command's PATH holds the system's folders, and those that its role may read but not write",
			&exec.Error{Name: r.command.Args[0], Err: exec.ErrNotFound})
	}
	if err := r.labelAhead(); err != nil {
		return err
	}
	c := r.call
	// The policy and the state are also named as they were given, so that a link to them cannot be swapped.
	dir, _ := filepath.Abs(state.Folder(c.gate.config.Dir))
	config := r.setting.Config(append([]string{dir, c.Edition.Policy.Path()}, c.Edition.Own...), r.dial)
	config.Limits, config.Blocked = c.gate.config.Limits, r.logBlock
	r.command.Stdin = cmd.Stdin
	r.command.Stdout, r.command.Stderr = r.output.Tee(cmd.Stdout, cmd.Stderr)
	r.process, err = sandbox.Start(r.ctx, config, r.command)
	return err
}

// labelAhead gives the session the labels of all that the command could read,
// before any of it can reach the caller or the proxy.
func (r *run) labelAhead() error {
	c := r.call
	r.labels, _ = c.Foreseen()
	for _, top := range r.setting.Readable() {
		r.labels = append(r.labels, c.Edition.Policy.Tool(verdict.FileRead).MayLabelUnder(c.Action.Agent, top)...)
	}
	if len(r.labels) == 0 {
		return nil
	}
	r.labels = slices.Compact(slices.Sorted(slices.Values(r.labels)))
	if err := c.session.memory.Learn(r.ctx, c.origin(), r.labels, nil, nil); err != nil {
		return c.gate.fault(err, "the command did not run, since the gate could not store its labels")
	}
	return nil
}

func (r *run) wait() (e ending) {
	defer r.kill(nil)
	var err error
	e.state, err = r.process.Wait()
	e.withheld, e.err = r.call.end(&outcome{result: r.output.Result(), err: err, labels: r.labels})
	return e
}
