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
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// BindConfig says who is to carry out a decision. Each field is optional.
type BindConfig struct {
	// Enforcer is the id of the agent that must acknowledge it, by default the caller.
	Enforcer string
	// Within is how long it has for that: by default a minute, and at most 7 days.
	Within time.Duration
	// Facts add to the session's for this call, and replace none. They must
	// come from the enforcer or the host, never from the agent.
	Facts map[string]any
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

const longestWait = 7 * 24 * time.Hour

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
	if config.Enforcer = cmp.Or(config.Enforcer, s.agent.ID); config.Enforcer == "" || config.Within < 0 || config.Within > longestWait || g.attached {
		return nil, errors.New("a binding decision needs a gate that runs calls, an enforcer with an id, and a wait of at most 7 days")
	}
	if g.owed.full(config.Enforcer) {
		return nil, ErrUnacknowledged
	}
	stated, err := newFacts(config.Facts)
	if err == nil {
		stated, err = stated.under(s.facts)
	}
	if err != nil {
		return nil, err
	}
	c := &Call{request: request{tool: tool, args: args, stated: &stated, adapter: new(outsider)}}
	err = c.begin(ctx, g)
	if _, refused := errors.AsType[*Refusal](err); err != nil && (!refused || c.fault != nil) {
		return nil, err
	}

	b := &Binding{ID: c.receipt.ID, Decision: c.decision, Enforcer: config.Enforcer, Due: g.store.Now().Add(cmp.Or(config.Within, time.Minute)).UTC()}
	if c.held != nil {
		b.Held = c.held.ID
	}
	if err == nil {
		b.Args = c.judged
		c.flight.Land()
	}
	if err := g.keepBound(ctx, c, b); err != nil {
		if b.Verdict.Runs() {
			_, _ = c.end(&outcome{err: NoEffect(err), unknown: true, nothing: true}) // the first fault is the news
		}
		return nil, fmt.Errorf("binding the decision: %w", err)
	}
	return b, nil
}

// An outsider is the adapter of a bound call. Its agent may see the result
// before the gate does, so the labels that do not depend on it come first.
type outsider struct{ labels []string }

func (o *outsider) prepare(c *Call) error {
	o.labels, _ = labelsOf(c)
	return nil
}

// An Ack is an enforcer's report of what it did.
type Ack struct {
	// Applied is the verdict that it carried out. A stricter one honours the
	// decision too. A call that it did not run costs nothing.
	Applied verdict.Verdict
	// Args, if given, are what it ran the call with, and must be the binding's.
	Args json.RawMessage
	// Result, if given, is labelled and remembered as any result is.
	Result []byte
	// Failed says that the call ran and went wrong.
	Failed bool
	// Usage is what the call used, by unit, as for [Call.Use].
	Usage map[string]any
}

// ErrNotBound says that no such decision is bound to the enforcer, or that it
// was due more than 7 days ago.
var ErrNotBound = errors.New("no such decision is bound to this enforcer")

// Acknowledge logs what an enforcer did with a decision. ctx carries the
// enforcer's own session, which may be frozen. A report that does not honour the
// verdict is no error: it raises an alert, and comes back with a Problem. The
// same report again changes nothing.
//
// Any gate on the state can take the report, but only the one that bound the
// call can give back what it reserved.
func (g *Gate) Acknowledge(ctx context.Context, id audit.ID, ack Ack) (*evidence.Acknowledgement, error) {
	s := g.Session(ctx)
	if s == nil || g.attached {
		return nil, errNoSession
	}
	if err := g.store.Sync(ctx); err != nil {
		return nil, err
	}
	if _, err := s.reachUnder(ctx, g.inForce.Load()); err != nil {
		return nil, s.refusal("acknowledgement", err)
	}
	end, err := ack.ending()
	if err != nil {
		return nil, err
	}
	var b *bound
	if err := g.store.View(ctx, func(r store.Reader) (err error) { b, err = loadBound(r, id); return err }); err != nil {
		return nil, err
	}
	if b == nil || b.Enforcer != s.agent.ID {
		return nil, ErrNotBound
	}

	report := b.Acknowledgement
	report.Applied, report.Late = &ack.Applied, b.Late || b.Applied == nil && g.store.Now().After(b.Due)
	switch {
	case b.Verdict.Stricter(ack.Applied):
		report.Problem = fmt.Sprintf("the verdict was %s, and it applied %s", b.Verdict, ack.Applied)
	case ack.Applied.Runs() && ack.Args != nil && g.log.Digest(sortedJSON(ack.Args)) != b.Digest:
		report.Problem = "it ran the call with other arguments than those judged"
	case report.Late:
		report.Problem = evidence.TooLate
	default:
		report.Problem = ""
	}
	if b.Applied != nil && *b.Applied == ack.Applied && b.Problem == report.Problem {
		return &report, nil
	}
	return &report, g.conclude(ctx, b, evidence.KindAcknowledgement, &report, s.agent, end)
}

var errEnforcer = errors.New("the enforcer did not complete the call")

func (ack *Ack) ending() (*report, error) {
	r := &report{outcome: outcome{result: ack.Result, unknown: ack.Result == nil}}
	switch {
	case ack.Applied > verdict.Freeze:
		return nil, errors.New("what was applied is no verdict")
	case !ack.Applied.Runs():
		r.err = NoEffect(errEnforcer)
	case ack.Failed:
		r.err = errEnforcer
	}
	var meter Call
	for unit, amount := range ack.Usage {
		if err := meter.Use(unit, amount); err != nil {
			return nil, err
		}
	}
	r.used = meter.used
	return r, nil
}
