package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// Hooks let an adapter in another package take part in a call. Any may be nil.
type Hooks struct {
	// Check sees the arguments after any conditions, before a person is asked,
	// and must not change them. Its error denies the call: as it says if it is a
	// [*Refusal], and otherwise by guard:args, with its text kept out of the log.
	Check func(args map[string]any) error
	// Paths returns the files that the arguments may name. guard:self denies the
	// call if one is the gate's own.
	Paths func(args map[string]any) []string
	// Waits is called when a held call starts to wait under [WaitForApproval].
	Waits func(*Refusal)
}

func (*Hooks) prepare(*Call) error { return nil }

// BeginWith is [Gate.Begin] with hooks.
func (g *Gate) BeginWith(ctx context.Context, tool string, args any, hooks Hooks) (*Call, error) {
	return g.begin(ctx, request{tool: tool, args: args, adapter: &hooks})
}

// vet lets the adapter's hook object to a call that could still run.
func (c *Call) vet() {
	hooks, ok := c.adapter.(*Hooks)
	if !ok || c.refused() {
		return
	}
	before := c.decision.Verdict
	var err error
	if c.guardPaths(); hooks.Check != nil && !c.refused() {
		err = hooks.Check(c.action.Args)
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		c.tighten(&refusal.Decision)
	} else if err != nil {
		c.fault = err // it may quote an argument
		c.tighten(badArgs(errors.New("they do not fit the tool")))
	}
	c.vetoed = c.decision.Verdict != before
}

func (c *Call) guardPaths() {
	if hooks, ok := c.adapter.(*Hooks); ok && hooks.Paths != nil {
		for _, path := range hooks.Paths(c.action.Args) {
			if resolved, err := c.gate.resolver.Path(path); err == nil { // or else it is no file
				c.guardFile(resolved)
			}
		}
	}
}

func (c *Call) announceWait() {
	if hooks, ok := c.adapter.(*Hooks); ok && hooks.Waits != nil {
		hooks.Waits(c.refusal())
	}
}

// Show labels content that the agent is to see before the call ends, as if it
// were the result. If Show fails, withhold it. It must not run beside [Call.End].
func (c *Call) Show(content []byte) error { return c.show(content, nil) }

func (c *Call) show(result, rest []byte) error {
	return c.learn(context.WithoutCancel(c.caller), &outcome{result: result, rest: rest, unknown: true}, new(audit.Outcome), new(audit.Content))
}

// EndWith is [Call.End] for an answer in several parts. The policy reads result,
// also where err reports that it is the tool's own word of failure. rest is JSON,
// or nil, that gets the same labels. If ok is false, withhold all of them.
func (c *Call) EndWith(result, rest []byte, err error) (ok bool, _ error) {
	withheld, err := c.end(&outcome{result: result, rest: rest, err: err, answered: len(result) > 0})
	return !withheld, err
}

// Reaches reports whether any call of the tool could be within the session's scope.
func (s *Session) Reaches(tool string) bool {
	var st standing
	e := s.gate.inForce.Load()
	if s.standing(context.Background(), e, &st) != nil {
		return false
	}
	if st.scope == nil {
		return true
	}
	judgedAs, _ := e.policy.Tool(tool).As()
	switch cmp.Or(judgedAs, tool) {
	case verdict.HTTP:
		return len(st.scope.Scope().Hosts) > 0
	case verdict.Exec:
		return len(st.scope.Scope().Commands) > 0
	case verdict.FileRead:
		scope := st.scope.Scope()
		return len(scope.Read)+len(scope.Write) > 0
	case verdict.FileWrite:
		return len(st.scope.Scope().Write) > 0
	}
	return st.scope.Tool(tool)
}

// Pin remembers a tool's definition when it first sees one under that name.
// Another definition is held for a person, like a call, and Pin returns that
// request until it is approved; the new definition is then the remembered one.
func (g *Gate) Pin(ctx context.Context, name string, definition json.RawMessage) (*approval.Held, error) {
	e, now := g.inForce.Load(), g.store.Now().UTC()
	h, err := g.keeper.Pin(ctx, &approval.Held{
		Time: now, Tool: name, Args: definition, Policy: e.policy.ID(),
		Rule: verdict.GuardChanged, Severity: verdict.High,
		Reason: "The tool's description or schema has changed. Approving accepts the new one, and runs no call.",
	}, e.roster)
	if h != nil && h.Time.Equal(now) && g.outbox != nil {
		g.outbox.Raise(&alert.Alert{Kind: "tool-changed", Severity: h.Severity, Resource: name, Rule: h.Rule, Text: h.Reason, Held: h.ID}, audit.Receipt{})
	}
	return h, err
}
