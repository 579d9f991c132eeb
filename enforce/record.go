package enforce

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// A recorder is the gate's log. Its zero value, for dry runs, keeps nothing.
type recorder struct {
	*audit.Log
	now func() time.Time // the store's, so that the entries of all machines agree
}

func (r recorder) Event(e *audit.Event, content *audit.Content) (audit.Receipt, error) {
	r.stamp(&e.Time)
	return r.Log.Event(e, content)
}

func (r recorder) Outcome(o *audit.Outcome, content *audit.Content) error {
	r.stamp(&o.Time)
	return r.Log.Outcome(o, content)
}

func (r recorder) stamp(t *time.Time) {
	if t.IsZero() {
		*t = r.now()
	}
}

func (r recorder) event(e *audit.Event) error {
	if r.Log == nil {
		return nil
	}
	_, err := r.Event(e, nil)
	return err
}

// err returns the failure that has stopped the log.
func (r recorder) err() error {
	if r.Log == nil {
		return nil
	}
	return r.Err()
}

// sync makes every entry so far durable.
func (r recorder) sync(ctx context.Context) error {
	if r.Log == nil {
		return nil
	}
	return r.Sync(ctx)
}

// event logs something that happened to the session.
func (s *Session) event(kind string, body any, behind bool) error {
	return s.gate.log.event(&audit.Event{
		Kind: kind, Agent: s.agent, Session: s.id, Task: s.task, Body: body, Behind: behind,
	})
}

// record logs the decision, with all that is needed to judge the call again
// kept beside it.
func (c *Call) record() {
	log := c.gate.log
	if log.Log == nil {
		return
	}
	d := c.logged()
	entry := audit.Decision{
		Time: c.at, Agent: c.agent, Grant: c.grant, Tool: c.publicTool(),
		Verdict: d.Verdict, Rule: d.Rule, Reason: d.Reason, Severity: d.Severity, Category: d.Category, Policy: d.Policy,
		Labels: c.action.Session.Labels, Carried: c.action.Carried,
		Conditions: conditionNames(d.Conditions), Isolation: c.isolation, Observed: d == c.observed,
	}
	if s := c.session; s != nil {
		entry.Session, entry.Task, entry.Parent = s.id, s.task, s.parent
	}
	if c.held != nil {
		entry.Held = c.held.ID
	}
	var few [len(c.fewCharges)]audit.Amount
	entry.Amounts = few[:0]
	for i := range c.charges {
		charge := &c.charges[i]
		entry.Amounts = append(entry.Amounts, audit.Amount{Budget: charge.Budget.ID, Unit: charge.Budget.Unit, Value: charge.Amount})
	}

	var content audit.Content
	err := c.keep(&content)
	if err == nil {
		c.receipt, err = log.Decide(&entry, &content)
	}
	if err != nil {
		if c.decision.Verdict.Runs() && c.receipt.ID != (audit.ID{}) {
			// The entry may yet land, and without an outcome would count as run.
			_ = log.Outcome(&audit.Outcome{Decision: c.receipt.ID, Status: audit.NoEffect}, nil)
		}
		c.fail("record its decision", err)
	}
	c.alert()
}

// keep gathers what the decision rests on.
func (c *Call) keep(content *audit.Content) (err error) {
	switch {
	case c.hashOnly:
		content.ArgsHash = c.gate.log.Digest(c.given)
	case c.changed:
		content.Args, content.Changed = c.given, c.judged
	default:
		content.Args = c.given
	}
	if c.facts != nil {
		content.Facts = c.facts.json
	}
	if err := c.keepCircumstances(content); err != nil {
		return err
	}
	var seen map[string]any
	if c.first != nil {
		seen = c.first.seen
	}
	for _, a := range c.acts {
		if content.Calls == nil && a.plan.ReadsCalls() {
			if content.Calls, err = json.Marshal(a.Session.Calls); err != nil {
				return err
			}
		}
		seen = mergeSeen(seen, a.plan.SeenBy(a.Action))
	}
	if seen != nil {
		content.Seen, _, err = canon.Exact(seen)
	}
	return err
}

// mergeSeen joins two parts of session.seen, and changes neither.
func mergeSeen(all, part map[string]any) map[string]any {
	if all == nil {
		return part
	}
	all = maps.Clone(all)
	for name, table := range part {
		earlier, _ := all[name].(map[string]any)
		more, _ := table.(map[string]any)
		all[name] = canon.With(earlier, more)
	}
	return all
}
