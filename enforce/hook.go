package enforce

import (
	"errors"

	"github.com/stilegate/stilegate/enforce/internal/guard"
)

// A Hook lets an adapter take part in a call. Any field may be nil.
type Hook struct {
	// Check sees the arguments after any conditions, before a person is asked,
	// and must not change them. Its error denies the call: as it says if it is a
	// [*Refusal], and otherwise by guard:args, with its text kept out of the log.
	Check func(args map[string]any) error
	// Paths returns the files that the arguments may name. guard:self denies the
	// call if one is the gate's own.
	Paths func(args map[string]any) []string
	// Folders returns those that the tool may move, copy, remove or search with
	// all that is in them. guard:self denies the call if one holds such a file.
	Folders func(args map[string]any) []string
	// Meanings returns the absolute paths that the tool could take a path for, if
	// it may not start at Config.Root. What the call reads or writes must be
	// within its scope in each meaning too.
	Meanings func(path string) []string
	// Waits is called when a held call starts to wait under [WaitForApproval].
	Waits func(*Refusal)
}

// vet lets the hooks object to a call that could still run.
func (c *call) vet() {
	before := c.Decision.Verdict
	c.guardHookPaths()
	for _, hook := range c.hooks {
		if hook.Meanings != nil {
			c.CheckMeanings(hook.Meanings)
		}
		if hook.Check == nil || c.Refused() {
			continue
		}
		err := hook.Check(c.Action.Args)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			c.Tighten(&refusal.Decision)
		} else if err != nil {
			c.Fault, c.misfit = err, true // it may quote an argument
			c.Tighten(guard.BadArgs(errors.New("they do not fit the tool")))
		}
	}
	c.vetoed = c.Decision.Verdict != before
}

func (c *call) guardHookPaths() {
	for _, hook := range c.hooks {
		c.guardNamed(hook.Paths, c.GuardFile)
		c.guardNamed(hook.Folders, c.GuardFolder)
	}
}

func (c *call) guardNamed(named func(args map[string]any) []string, guard func(path string)) {
	if named == nil || c.Refused() {
		return
	}
	for _, path := range named(c.Action.Args) {
		if resolved, err := c.Edition.Resolver.Path(path); err == nil { // or else it is no file
			guard(resolved)
		}
	}
}

func (c *call) announceWait() {
	for _, hook := range c.hooks {
		if hook.Waits != nil {
			hook.Waits(c.refusal())
		}
	}
}
