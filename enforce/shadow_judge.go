package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/verdict"
)

// A ruling is what scope, rules and guards said, before people and budgets had their say.
type ruling struct {
	registry.Side
	terms *verdict.Conditions
}

func (c *Call) ruling() (r ruling) {
	if r.Side = (registry.Side{Verdict: c.decision.Verdict, Rule: c.decision.Rule}); !c.refused() {
		r.terms = c.decision.Conditions
	}
	return r
}

// A snapshot is a call with all that the gate knew when it judged it. It stands
// in for the call's adapter.
type snapshot struct {
	ruling
	entry   audit.ID
	tool    string // as the log shows it
	session *Session
	action  verdict.Action // without Args if conditions changed them
	given   json.RawMessage
	facts   *facts
	hits    []hit

	unfetched         []*liveFact     // the shadow's, of those that the gate did not need
	resolver          *canon.Resolver // of a command that the gate runs
	looping, confined bool
}

func (*snapshot) prepare(*Call) error { return nil }

func (p *snapshot) confines(*Call) bool { return p.confined }

// A rerun judges past calls under another edition. It does so with a gate and a
// session of its own, so that it can change nothing.
type rerun struct {
	gate       *Gate
	edition    *edition
	live       []*liveFact
	readsCalls bool

	blankGate    Gate
	blankSession Session
	call         Call
	reaches      map[*reach]*reach // by the session's real one
}

func (r *rerun) open(ctx context.Context, g *Gate, p *policy.Policy) (err error) {
	r.gate, r.reaches, r.blankGate.surroundings = g, map[*reach]*reach{}, g.surroundings
	tools := append([]string{"", verdict.HTTP, verdict.Exec, verdict.FileRead, verdict.FileWrite}, p.ToolNames()...)
	r.readsCalls = slices.ContainsFunc(tools, func(name string) bool { return p.Tool(name).ReadsCalls() })
	if r.edition, err = g.newEdition(p); err != nil {
		return err
	}
	if r.live, err = newLiveFacts(g.config.LiveFacts); err != nil {
		return err
	}
	r.blankSession.memory, err = g.memories.Open(ctx, session.Key{}, session.Options{Ephemeral: true})
	return err
}

// capture runs within the call, and so copies only what will not stay as it is.
func (r *rerun) capture(c *Call, p *snapshot) {
	p.ruling, p.entry, p.tool, p.session = c.ruled, c.receipt.ID, c.publicTool(), c.session
	p.action, p.given, p.facts, p.hits = c.action, c.given, c.facts, c.hits
	p.looping = c.session.memory.Looping(c.hash, r.edition.policy.LoopRepeats())
	if c.changed {
		p.action.Args = nil
	}
	if p.action.Session.Calls = nil; r.readsCalls {
		plan := r.edition.policy.Tool(c.tool)
		if builtin, _ := plan.As(); builtin != "" || c.expanded != nil || plan.ReadsCalls() {
			p.action.Session.Calls = maps.Clone(c.action.Session.Calls)
		}
	}
	if command, ok := c.adapter.(*run); ok {
		p.resolver, p.confined = command.resolver, c.sandboxed()
	}
	p.unfetched = r.live
	for i, f := range slices.Backward(r.live) {
		if c.readsFact(f.Name) {
			p.unfetched = slices.Concat(p.unfetched[:i], p.unfetched[i+1:])
		}
	}
}

// judge takes a past call through the pipeline's own steps.
func (r *rerun) judge(ctx context.Context, p *snapshot) ruling {
	r.blankGate.live, r.blankGate.resolver = p.unfetched, cmp.Or(p.resolver, r.gate.resolver)
	r.blankSession.parent = p.session.parent
	c := &r.call
	*c = Call{
		request: request{tool: p.action.Tool, askOnly: true, adapter: p},
		gate:    &r.blankGate, session: &r.blankSession, edition: r.edition, ctx: ctx,
		at: p.action.Time, facts: p.facts, given: p.given,
	}
	c.decision.Verdict, c.action = verdict.Allow, p.action
	c.guarded(func(c *Call) {
		reach := r.reachOf(p.session)
		c.standing, c.action.Agent = reach.standing, reach.agent
		c.tighten(reach.denial)
		for _, name := range r.edition.remembered {
			if seen := &c.action.Session.Seen; (*seen)[name] == nil {
				*seen = canon.With(*seen, map[string]any{name: map[string]any{}})
			}
		}
		args := p.action.Args
		if args == nil {
			_, args, _ = canon.Args(p.given) // the gate has parsed them once
		}
		if !c.setArgs(args) {
			return
		}
		if c.judge(); p.looping {
			c.guard(&c.acts[0], guardLoop, "")
		}
		c.applyConditions()
	})
	return c.ruling()
}

// reachOf returns what a session could do if the edition were in force.
func (r *rerun) reachOf(s *Session) *reach {
	actual := s.reach.Load()
	if known := r.reaches[actual]; known != nil {
		return known
	}
	if len(r.reaches) >= shadowCalls {
		clear(r.reaches)
	}
	switch {
	case actual.grant == nil:
		r.reaches[actual] = actual
	case s.own:
		r.reaches[actual] = r.edition.grant(nil, new(s.link()), nil)
	default:
		r.reaches[actual] = r.edition.reachOf(actual.grant.Links())
	}
	return r.reaches[actual]
}

// compare logs and returns how the edition's ruling differs from the gate's, if it does.
func (r *rerun) compare(ctx context.Context, p *snapshot, version int) *registry.Difference {
	own := r.judge(ctx, p)
	if own.Verdict == p.Verdict && (own.terms == p.terms || reflect.DeepEqual(own.terms, p.terms)) {
		return nil
	}
	const longestTool = 256 // the agent chooses the name
	tool := strings.ToValidUTF8(p.tool[:min(len(p.tool), longestTool)], "")
	d := registry.Difference{Tool: tool, Live: p.Side, Shadow: own.Side, Count: 1, Entry: p.entry.String()}
	_ = p.session.event(registry.KindDifference, struct { // the next call learns of a failed log
		Version int `json:"version"`
		registry.Difference
	}{version, d}, true)
	return &d
}
