//go:build linux && (amd64 || arm64)

package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// A confinement is a run on its way to start.
type confinement struct {
	*Process
	plan  *plan
	exits *exits
	dir   string // without links; empty for the run's home
}

var canSeeChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

func confine(p *Process) (wait func() (*os.ProcessState, error), err error) {
	if !kernelAtLeast(5, 12) || !canSeeChildren() {
		return nil, unavailable("it needs Linux 5.19 or later (5.12 for gvisor), with /proc mounted and CONFIG_PROC_CHILDREN: upgrade the kernel, or choose to run unconfined")
	}
	c := confinement{Process: p}
	if c.plan, err = newPlan(&p.cfg); err != nil {
		return nil, err
	}
	if c.exits, err = p.newExits(); err != nil {
		return nil, err
	}
	if err := c.checkCommand(); err != nil {
		return nil, err
	}
	if p.cfg.Kind == GVisor {
		return c.gvisor()
	}
	return c.kernel()
}

func (c *confinement) checkCommand() error {
	if c.cmd.Dir != "" {
		dir, err := filepath.Abs(c.cmd.Dir)
		if err == nil {
			c.dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return fmt.Errorf("the working folder: %w", err)
		}
	}
	program, exists := resolve(c.cmd.Path)
	if !exists {
		return &os.PathError{Op: "exec", Path: c.cmd.Path, Err: os.ErrNotExist}
	}
	if !c.plan.allows(program, false) {
		return fmt.Errorf("%s is not one of the system's programs, and the run may not read it: list its folder as readable: %w", program, os.ErrPermission)
	}
	return nil
}

// launch starts a keeper. It is handed a listener for each exit if it has a
// network of its own, and what it sends after those goes to rest.
func (c *confinement) launch(r recipe, limits Limits, rest func(fd int)) (func() (*os.ProcessState, error), error) {
	r.files = append([]int{int(c.stdio[0].Fd()), int(c.stdio[1].Fd()), int(c.stdio[2].Fd())}, r.files...)
	if r.namespaces && c.cfg.noNamespaces {
		return nil, errNoNamespaces
	}
	k, err := startKeeper(r)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(c.ctx, k.kill)
	awaited := c.exits.addresses
	err = k.started(func(fd int) error {
		if !r.namespaces || len(awaited) == 0 {
			rest(fd)
			return nil
		}
		address := awaited[0]
		awaited = awaited[1:]
		return c.exits.adopt(fd, address)
	})
	if err != nil {
		stop()
		return nil, err
	}
	pid := k.process.Pid
	c.helpers.Go(func() { c.monitor(pid, limits) })
	return func() (*os.ProcessState, error) {
		defer stop()
		return k.wait()
	}, nil
}

// isolate gives the keeper its namespaces, its view of the files and its exits.
func (c *confinement) isolate(s steps, uid, gid, processes int) {
	s.enterNamespaces(uid, gid)
	s.capRoot(processes + 1) // one more, so that the monitor sees the limit passed
	s.buildView(c.plan, cmp.Or(c.dir, privateDir), c.cfg.Limits.Memory)
	for _, address := range c.exits.addresses {
		s.listen(address)
	}
}

func (c *confinement) observer(private string, hasView bool) *observer {
	return &observer{blocks: &c.blocks, plan: c.plan, exits: c.exits, private: private, dir: c.dir, hasView: hasView}
}
