package shadow

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// A Ruling is what scope, rules and guards said, before people and budgets had their say.
type Ruling struct {
	registry.Side
	terms *verdict.Conditions
}

// RulingOf returns that of a trial which has just been judged.
func RulingOf(t *judge.Trial) Ruling {
	r := Ruling{Side: registry.Side{Verdict: t.Decision.Verdict, Rule: t.Decision.Rule}}
	if !t.Refused() {
		r.terms = t.Decision.Conditions
	}
	return r
}

// A Grant is a session's. It must be comparable.
type Grant interface {
	// Under returns what the session could do if e were in force.
	Under(e *edition.Edition) *edition.Reach
}

// A Call is what a shadow must know of a call besides its trial.
type Call struct {
	Ruling
	Entry  audit.ID
	Tool   string // as the log shows it
	Grant  Grant
	Memory *session.Session
	Hash   uint64
}

// A snapshot is a call with all that the gate knew when it judged it.
type snapshot struct {
	Call
	action    verdict.Action // without Args if conditions changed them
	given     json.RawMessage
	facts     facts.Set
	hits      []taint.Hit
	unfetched []*facts.Live // the shadow's, of those that the gate did not need
	isolation string
	resolver  *canon.Resolver
	looping   bool
}

func (p *snapshot) Examine(*judge.Trial) ([]taint.Hit, error) { return p.hits, nil }

func (p *snapshot) Looping(*judge.Trial) bool { return p.looping }

// capture runs within the call, and so copies only what will not stay as it is.
func (s *Shadow) capture(t *judge.Trial, c *Call, p *snapshot) {
	p.Call, p.action, p.given, p.facts, p.hits = *c, t.Action, t.Given, t.Facts, t.Hits
	p.isolation, p.resolver = t.Isolation, t.Resolver
	p.looping = c.Memory.Looping(c.Hash, s.edition.Policy.LoopRepeats(), t.Action.Time)
	if t.Changed {
		p.action.Args = nil
	}
	if p.action.Session.Calls = nil; s.readsCalls {
		plan := s.edition.Policy.Tool(t.Action.Tool)
		if builtin, _ := plan.As(); builtin != "" || t.BuiltIn() != "" || plan.ReadsCalls() {
			p.action.Session.Calls = maps.Clone(t.Action.Session.Calls)
		}
	}
	p.unfetched = s.live
	for i, f := range slices.Backward(s.live) {
		if t.ReadsFact(f.Name) {
			p.unfetched = slices.Concat(p.unfetched[:i], p.unfetched[i+1:])
		}
	}
}

func (s *Shadow) judge(ctx context.Context, p *snapshot) Ruling {
	t := &s.trial
	*t = judge.Trial{
		Edition: s.edition, Witness: p, Action: p.action, Given: p.given, Facts: p.facts, Live: p.unfetched,
		Isolation: p.isolation, Resolver: p.resolver,
	}
	t.Run(func() {
		t.Reach = s.reachOf(p.Grant)
		t.Action.Agent = t.Reach.Agent
		t.Tighten(t.Reach.Denial)
		for _, name := range s.edition.Remembered {
			if seen := &t.Action.Session.Seen; (*seen)[name] == nil {
				*seen = canon.With(*seen, map[string]any{name: map[string]any{}})
			}
		}
		args := p.action.Args
		if args == nil {
			_, args, _ = canon.Args(p.given) // the gate has parsed them once
		}
		t.Judge(ctx, args)
	})
	return RulingOf(t)
}

func (s *Shadow) reachOf(g Grant) *edition.Reach {
	r := s.reaches[g]
	if r == nil {
		if len(s.reaches) >= maxCalls {
			clear(s.reaches)
		}
		r = g.Under(s.edition)
		s.reaches[g] = r
	}
	return r
}

// compare logs and returns how the shadow's ruling differs from the gate's, if it does.
func (s *Shadow) compare(ctx context.Context, p *snapshot) *registry.Difference {
	own := s.judge(ctx, p)
	if own.Verdict == p.Verdict && (own.terms == p.terms || reflect.DeepEqual(own.terms, p.terms)) {
		return nil
	}
	const longestTool = 256 // the agent chooses the name
	tool := strings.ToValidUTF8(p.Tool[:min(len(p.Tool), longestTool)], "")
	d := registry.Difference{Tool: tool, Live: p.Side, Shadow: own.Side, Count: 1, Entry: p.Entry.String()}
	body := struct {
		Version int `json:"version"`
		registry.Difference
	}{s.number, d}
	_ = s.gate.Log(&audit.Event{ // the next call learns of a failed log
		Kind: registry.KindDifference, Agent: p.action.Agent, Session: p.action.Session.ID, Task: p.action.Session.Task, Body: body, Behind: true,
	})
	return &d
}
