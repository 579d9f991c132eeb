package enforce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

const (
	boundKeys = "ack/1/bound/"
	dueKeys   = "ack/1/due/" // the time and the enforcer, until a report or the alert
)

// A bound is a decision that an enforcer has, as the store keeps it.
type bound struct {
	evidence.Acknowledgement
	Digest audit.Digest `json:"digest"` // of the judged arguments

	// What another process needs to end the call.
	Called  string          `json:"called"` // the tool, whose name the log may hide
	Agent   verdict.Agent   `json:"agent"`
	Lineage []budget.Owner  `json:"lineage"`
	Named   bool            `json:"named,omitempty"`
	Args    []byte          `json:"args,omitempty"` // until a report has come
	Facts   json.RawMessage `json:"facts,omitempty"`
}

func loadBound(r store.Reader, id audit.ID) (b *bound, err error) {
	value, err := r.Get(boundKeys + id.String())
	if value == nil || err != nil {
		return nil, err
	}
	err = json.Unmarshal(value, &b)
	return b, err
}

func (b *bound) save(tx store.Tx, keep time.Duration) error {
	value, err := json.Marshal(b)
	if err != nil {
		return err
	}
	return tx.Put(boundKeys+b.Decision.String(), value, keep)
}

func (b *bound) event(kind string, agent verdict.Agent, body *evidence.Acknowledgement) *audit.Event {
	return &audit.Event{Kind: kind, Agent: agent, Session: b.Lineage[0].Session, Task: b.Lineage[0].Task, Body: body}
}

// keepBound stores that a report is due, and then logs it.
func (g *Gate) keepBound(ctx context.Context, c *Call, to *Binding) error {
	b := &bound{
		Acknowledgement: evidence.Acknowledgement{Decision: to.ID, Enforcer: to.Enforcer, Tool: c.publicTool(), Verdict: to.Verdict, Rule: to.Rule, Due: to.Due},
		Digest:          g.log.Digest(sortedJSON(c.judged)),
		Called:          c.tool, Agent: c.agent, Lineage: c.session.lineage, Named: c.session.named, Args: c.judged, Facts: c.fixedFacts().json,
	}
	if err := c.session.memory.Learn(ctx, c.origin(), c.adapter.(*outsider).labels, nil, nil); err != nil {
		return err
	}
	err := g.store.Update(ctx, func(tx store.Tx) error {
		return errors.Join(b.save(tx, 0), tx.Put(dueKeys+to.ID.String(), dueRecord(to.Due, to.Enforcer), 0))
	})
	if err != nil {
		return err
	}
	g.owed.add(to.Enforcer, 1)
	event := b.event(evidence.KindBinding, c.agent, &b.Acknowledgement)
	event.Behind = g.config.Buffered
	if err = g.log.event(event); err == nil && to.Verdict.Runs() {
		g.outside.Store(to.ID, c)
	}
	return err
}

// A report is how a bound call ended.
type report struct {
	outcome
	used []budget.Use
}

// conclude logs a report or the lack of one, then stores it, and ends the call.
// A crash in between thus raises an alert too many, and never one too few.
func (g *Gate) conclude(ctx context.Context, b *bound, kind string, a *evidence.Acknowledgement, by verdict.Agent, r *report) (err error) {
	event := b.event(kind, by, a)
	if a.Problem == "" || a.Problem == evidence.TooLate && b.Problem == evidence.NoReport {
		err = g.log.event(event)
	} else {
		err = g.alarm(event, b.alert(a))
	}
	if err != nil {
		return err
	}

	ctx = context.WithoutCancel(ctx)
	call, _ := g.outside.LoadAndDelete(b.Decision)
	var open, unreported bool
	err = g.store.Update(ctx, func(tx store.Tx) error {
		now, err := loadBound(tx, b.Decision)
		if now == nil || err != nil {
			return err
		}
		unreported = now.Applied == nil
		if open = unreported && now.Problem == ""; !open && a.Applied == nil {
			return nil
		}
		if now.Acknowledgement = *a; a.Applied != nil {
			now.Args, now.Facts = nil, nil
		}
		return errors.Join(now.save(tx, max(b.Due.Sub(g.store.Now()), 0)+longestWait), tx.Delete(dueKeys+b.Decision.String()))
	})
	if err == nil && open {
		g.owed.add(b.Enforcer, -1)
	}
	switch c, ours := call.(*Call); {
	case err != nil && ours:
		g.outside.Store(b.Decision, c)
		return err
	case err != nil:
		return err
	case open && ours:
		return c.endFor(r)
	case open && b.Verdict.Runs(), unreported && a.Applied != nil && a.Applied.Runs():
		return g.endElsewhere(ctx, b, r, open && b.Verdict.Runs())
	}
	return nil
}

func (b *bound) alert(a *evidence.Acknowledgement) *alert.Alert {
	raised := &alert.Alert{
		Kind: "not-obeyed", Severity: verdict.Critical, Agent: b.Agent, Session: b.Lineage[0].Session, Resource: b.Tool, Rule: b.Rule,
		Text: fmt.Sprintf("Enforcer %q, decision %s: %s.", b.Enforcer, b.Decision, a.Problem),
	}
	if a.Problem == evidence.NoReport || a.Problem == evidence.TooLate {
		raised.Kind, raised.Severity = "not-acknowledged", verdict.High
	}
	return raised
}

// endElsewhere takes in the result and usage of a call that this process does
// not hold. If the call is still open, it also logs its outcome.
func (g *Gate) endElsewhere(ctx context.Context, b *bound, r *report, open bool) (err error) {
	owner := b.Lineage[0]
	owner.Ancestors = b.Lineage[1:]
	s := &Session{gate: g, id: owner.Session, task: owner.Task, agent: b.Agent, named: b.Named, lineage: b.Lineage, account: g.ledger.Account(owner)}
	if s.facts, err = readFacts(b.Facts); err != nil {
		return err
	}
	if err := s.openMemory(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	c := &Call{request: request{tool: b.Called}, gate: g, edition: g.inForce.Load(), session: s, caller: ctx, ctx: ctx, at: g.store.Now()}
	c.action = verdict.Action{Tool: b.Called, Agent: b.Agent, Time: c.at, Session: verdict.Session{ID: s.id, Task: s.task}}
	_, args, _ := canon.Args(b.Args) // those of a refused call may be none
	c.hash, c.receipt.ID = canon.Hash(b.Called, args), b.Decision
	if err := s.memory.Fill(ctx, &c.action.Session, c.edition.remembered); err != nil {
		return err
	}
	if c.used = r.used; c.setArgs(args) && len(c.used) > 0 {
		err = c.reportUsage()
	}
	if s.memory.Done(); !open {
		return errors.Join(err, c.learn(ctx, &r.outcome, new(audit.Outcome), new(audit.Content)))
	}
	if r.err != nil {
		r.err = errEnforcer // its reservation is out of reach, so it keeps its cost
	}
	c.flight = g.freezes.Fly(ctx, s.lineage)
	return errors.Join(err, c.endFor(r))
}

// endFor ends the call. That the enforcer failed is no error of the gate's.
func (c *Call) endFor(r *report) error {
	c.used = r.used
	if _, err := c.end(&r.outcome); errors.Is(err, ErrRan) {
		return err
	}
	return nil
}

// reportUsage charges the metered budgets of a call whose reservation is out of reach.
func (c *Call) reportUsage() error {
	if err := c.collectCharges(); err != nil {
		return err
	}
	var owed []verdict.Charge
	for _, charge := range c.charges {
		if i := slices.IndexFunc(c.used, func(use budget.Use) bool { return use.Unit == charge.Budget.Unit }); i >= 0 && charge.Metered {
			charge.Amount = c.used[i].Amount
			owed = append(owed, charge)
		}
	}
	return c.session.account.Report(c.ctx, c.at, owed)
}
