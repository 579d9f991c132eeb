package enforce

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce/internal/binding"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/verdict"
)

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
	if err := g.calls.Enter(); err != nil {
		return nil, err
	}
	defer g.calls.Leave()
	if err := g.store.Sync(ctx); err != nil {
		return nil, err
	}
	if _, err := s.standingUnder(ctx, g.inForce.Load()); err != nil {
		return nil, s.refusal("acknowledgement", err)
	}
	end, err := ack.ending()
	if err != nil {
		return nil, err
	}
	r, err := g.bindings.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r == nil || r.Enforcer != s.agent.ID {
		return nil, ErrNotBound
	}
	a := r.Report(ack.Applied, ack.Args == nil || g.log.Digest(trail.Sorted(ack.Args)) == r.Digest, g.store.Now())
	if r.Applied != nil && *r.Applied == ack.Applied && r.Problem == a.Problem {
		return a, nil
	}
	return a, g.conclude(ctx, r, r.Event(evidence.KindAcknowledgement, s.agent, a), a, end)
}

// A report is how a bound call ended.
type report struct {
	outcome
	used usage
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
	for unit, amount := range ack.Usage {
		if err := r.used.add(unit, amount); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// giveUp concludes a decision whose report is overdue.
func (g *Gate) giveUp(ctx context.Context, r *binding.Record) error {
	a := new(r.Acknowledgement)
	a.Problem, a.Late = evidence.NoReport, true
	return g.conclude(ctx, r, r.Event(evidence.KindOverdue, r.Agent, a), a, &report{outcome: outcome{abandoned: true, unknown: true}})
}

// conclude logs a report or the lack of one, then stores it, and ends the call.
// A crash in between thus raises an alert too many, and never one too few.
func (g *Gate) conclude(ctx context.Context, r *binding.Record, event *audit.Event, a *evidence.Acknowledgement, end *report) (err error) {
	if warning := r.Alert(a); warning != nil {
		err = g.alarm(event, warning)
	} else {
		err = g.log.event(event)
	}
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	switch found, err := g.bindings.Conclude(ctx, a); {
	case err != nil:
		return err
	case found.Open && found.Call != nil:
		return found.Call.endFor(end)
	case found.Open && r.Verdict.Runs(), found.Unreported && a.Applied != nil && a.Applied.Runs():
		return g.endElsewhere(ctx, r, end, found.Open && r.Verdict.Runs())
	}
	return nil
}

// endFor ends the call. That the enforcer failed is no error of the gate's.
func (c *call) endFor(r *report) error {
	c.used = r.used
	if _, err := c.end(&r.outcome); errors.Is(err, ErrRan) {
		return err
	}
	return nil
}
