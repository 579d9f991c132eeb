package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce/internal/binding"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/verdict"
)

// BindConfig says who is to carry out a decision. Each field is optional.
type BindConfig struct {
	// Enforcer is the id of the agent that must acknowledge it, by default the caller.
	Enforcer string
	// Within is how long it has for that: by default a minute, and at most 7 days.
	Within time.Duration
}

// A Binding is a decision for an enforcer outside the gate to carry out.
type Binding struct {
	ID audit.ID `json:"id"` // of the decision in the log
	verdict.Decision
	// Args are what the call may run with, after any conditions, if it may run.
	Args     json.RawMessage `json:"args,omitempty"`
	Held     string          `json:"held,omitempty"` // the id of the held call
	Enforcer string          `json:"enforcer"`
	Due      time.Time       `json:"due"`
}

// ErrUnacknowledged says that an enforcer gets no more decisions for now.
var ErrUnacknowledged = errors.New("the enforcer has 10,000 decisions to acknowledge: it must report on some first")

// Bind judges, reserves for and records a call as [Gate.Begin] does, for an
// enforcer that is not in the gate's hands, such as a robot's controller.
// Whatever the verdict, the enforcer must report to [Gate.Acknowledge] in time,
// or any gate on the state raises an alert. A refusal is therefore no error.
// With an error, such as [ErrUnacknowledged], nothing is bound, and the call must not run.
func (g *Gate) Bind(ctx context.Context, tool string, args any, config BindConfig) (*Binding, error) {
	s := g.Session(ctx)
	if s == nil {
		return nil, errNoSession
	}
	if config.Enforcer = cmp.Or(config.Enforcer, s.agent.ID); config.Enforcer == "" || config.Within < 0 || config.Within > binding.LongestWait || g.attached {
		return nil, errors.New("a binding decision needs a gate that runs calls, an enforcer with an id, and a wait of at most 7 days")
	}
	if g.bindings.Full(config.Enforcer) {
		return nil, ErrUnacknowledged
	}
	if g.calls.Enter() == nil { // or else begin refuses the call
		defer g.calls.Leave()
	}
	enforcer := new(outsider)
	c := &call{request: request{tool: tool, args: args, adapter: enforcer}}
	err := c.begin(ctx, g)
	if _, refused := errors.AsType[*Refusal](err); err != nil && (!refused || c.Fault != nil) {
		return nil, err
	}

	b := &Binding{ID: c.receipt.ID, Decision: c.Decision, Enforcer: config.Enforcer, Due: g.store.Now().Add(cmp.Or(config.Within, time.Minute)).UTC()}
	if c.held != nil {
		b.Held = c.held.ID
	}
	if err == nil {
		b.Args = c.Judged
		c.flight.Land()
		c.leave() // another gate can end it
	}
	if err := c.keepBound(ctx, b, enforcer.labels); err != nil {
		if b.Verdict.Runs() {
			_, _ = c.end(&outcome{err: NoEffect(err), unknown: true, nothing: true}) // the first fault is the news
		}
		return nil, fmt.Errorf("binding the decision: %w", err)
	}
	return b, nil
}

// An outsider is the adapter of a bound call. Its agent may see the result
// before the gate does, so the labels that do not depend on it come first.
type outsider struct {
	asGiven
	labels []string
}

func (o *outsider) prepare(c *call) error {
	o.labels, _ = c.Foreseen()
	return nil
}

// keepBound stores that a report is due, and then logs it.
func (c *call) keepBound(ctx context.Context, b *Binding, labels []string) error {
	g, s := c.gate, c.session
	r := &binding.Record{
		Acknowledgement: evidence.Acknowledgement{Decision: b.ID, Enforcer: b.Enforcer, Tool: c.publicTool(), Verdict: b.Verdict, Rule: b.Rule, Due: b.Due},
		Digest:          g.log.Digest(trail.Sorted(c.Judged)),
		Called:          c.tool, Agent: c.Action.Agent, Lineage: s.lineage, Named: s.named, Homes: s.homes, Args: c.Judged, Facts: s.factsIn(ctx).JSON,
	}
	if err := s.memory.Learn(ctx, c.origin(), labels, nil, nil); err != nil {
		return err
	}
	if err := g.bindings.Add(ctx, r); err != nil {
		return err
	}
	event := r.Event(evidence.KindBinding, r.Agent, &r.Acknowledgement)
	event.Behind = g.config.Buffered
	err := g.log.event(event)
	if err == nil && b.Verdict.Runs() {
		g.bindings.Hold(b.ID, c)
	}
	return err
}
