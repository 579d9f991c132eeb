package enforce

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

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
	if c.Sandboxed() {
		config.Kind = sandbox.Kind(c.Isolation)
	}
	if len(scope.Hosts) > 0 {
		config.Dial, config.Forward = r.dial, loopbackHosts(scope.Hosts)
	}
	return config
}

// hidden returns the gate's own files that exist. The policy and the state are
// also named as they were given, so that a link to them cannot be swapped.
func (c *call) hidden() []string {
	dir, _ := filepath.Abs(state.Folder(c.gate.config.Dir))
	return slices.DeleteFunc(append([]string{dir, c.Edition.Policy.Path()}, c.Edition.Own...), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, os.ErrNotExist)
	})
}

// labelAhead gives the session the labels of all that the command could read,
// before any of it can reach the caller or the proxy.
func (r *run) labelAhead(config sandbox.Config) error {
	c := r.call
	sources := c.Edition.Policy.Tool(verdict.FileRead)
	for _, pattern := range slices.Concat(config.Read, config.Write) {
		fixed, _ := doublestar.SplitPattern(pattern + "/.")
		r.labels = append(r.labels, sources.MayLabelUnder(c.Action.Agent, filepath.FromSlash(fixed))...)
	}
	sure, _ := c.Foreseen()
	r.labels = append(r.labels, sure...)
	if len(r.labels) == 0 {
		return nil
	}
	r.labels = slices.Compact(slices.Sorted(slices.Values(r.labels)))
	if err := c.session.memory.Learn(r.ctx, c.origin(), r.labels, nil, nil); err != nil {
		return fmt.Errorf("the command did not run, since the gate could not store its labels: %w", err)
	}
	return nil
}
