package enforce

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// unconfined is the isolation of a command whose policy asks for a sandbox
// that the host program has chosen to do without.
const unconfined = "unconfined"

func (c *Call) isolationName() string {
	kind := string(sandbox.Kernel)
	if c.role != nil {
		kind = c.role.Sandbox
	}
	if c.gate.config.Unconfined && kind != string(sandbox.None) {
		return unconfined
	}
	return kind
}

func (r *run) confines(c *Call) bool { return c.sandboxed() }

// sandboxed reports whether the call is a command in the gate's own sandbox.
func (c *Call) sandboxed() bool {
	return c.isolation == string(sandbox.Kernel) || c.isolation == string(sandbox.GVisor)
}

func (r *run) sandboxConfig() sandbox.Config {
	c := r.call
	scope := r.scope.Scope()
	config := sandbox.Config{
		Kind:    sandbox.None,
		Read:    slices.DeleteFunc(slices.Clone(scope.Read), canon.Named),
		Write:   slices.DeleteFunc(slices.Clone(scope.Write), canon.Named),
		Hide:    c.hidden(),
		Limits:  c.gate.config.Limits,
		Blocked: r.logBlock,
	}
	if c.sandboxed() {
		config.Kind = sandbox.Kind(c.isolation)
	}
	if len(scope.Hosts) > 0 {
		config.Dial, config.Forward = r.dial, loopbackHosts(scope.Hosts)
	}
	return config
}

// hidden returns the gate's own files that exist. The policy and the state are
// also named as they were given, so that a link to them cannot be swapped.
func (c *Call) hidden() []string {
	state, _ := filepath.Abs(cmp.Or(c.gate.config.Dir, defaultDir))
	return slices.DeleteFunc(append([]string{state, c.edition.policy.Path()}, c.edition.own...), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, os.ErrNotExist)
	})
}

// labelAhead gives the session the labels of all that the command could read,
// before any of it can reach the caller or the proxy.
func (r *run) labelAhead(config sandbox.Config) error {
	c := r.call
	sources := c.edition.policy.Tool(verdict.FileRead)
	for _, pattern := range slices.Concat(config.Read, config.Write) {
		fixed, _ := doublestar.SplitPattern(pattern + "/.")
		r.labels = append(r.labels, sources.MayLabelUnder(c.agent, filepath.FromSlash(fixed))...)
	}
	for _, a := range c.acts {
		if !a.plan.ReadsResult() {
			r.labels = append(r.labels, a.plan.MayLabel(a.Action)...)
		}
	}
	if len(r.labels) == 0 {
		return nil
	}
	r.labels = slices.Compact(slices.Sorted(slices.Values(r.labels)))
	if err := c.session.memory.Learn(r.ctx, c.origin(), r.labels, nil, nil); err != nil {
		return fmt.Errorf("the command did not run, since the gate could not store its labels: %w", err)
	}
	return nil
}
