package enforce

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/strikes"
	"github.com/stilegate/stilegate/verdict"
)

// alarm logs an event and raises an alert about it, even if the log has failed.
func (g *Gate) alarm(e *audit.Event, a *alert.Alert) error {
	if g.outbox == nil {
		return nil
	}
	receipt, err := g.log.Event(e, nil)
	g.outbox.Raise(a, receipt)
	return err
}

// alert raises what a recorded call deserves.
func (c *call) alert() {
	d := c.logged()
	if d.Severity < verdict.High && d.Verdict.Runs() && d.Conditions == nil || c.gate.outbox == nil {
		return
	}
	raise := func(kind alert.Kind, severity verdict.Severity, text string, to ...string) {
		a := alert.Alert{
			Kind: kind, Severity: severity, Agent: c.Action.Agent, Resource: c.publicTool(), Rule: d.Rule, Text: text, To: to, Observed: d == c.observed,
		}
		if c.session != nil {
			a.Session = c.session.id
		}
		if c.held != nil {
			a.Held = c.held.ID
		}
		c.gate.outbox.Raise(&a, c.receipt)
	}
	switch {
	case d.Verdict == verdict.Freeze:
		raise(alert.Freeze, max(d.Severity, verdict.High), "The rule freezes the "+d.Freezes.String()+": "+d.Reason)
	case d.Verdict == verdict.Escalate && c.held != nil:
		if c.isNew {
			raise(alert.Held, d.Severity, "A call waits for approval: "+d.Reason)
		}
	case d.Severity >= verdict.High:
		raise(alert.Decision, d.Severity, d.Verdict.String()+": "+d.Reason)
	}
	if d.Verdict.Runs() && d.Conditions != nil && len(d.Conditions.Notify) > 0 {
		raise(alert.Notify, d.Severity, "A call was let through: "+d.Reason, d.Conditions.Notify...)
	}
	if d.Verdict == verdict.Deny && c.gate.strikes.Add(c.Action.Agent.ID, d.Rule, c.Action.Time) {
		raise(alert.Repeat, max(d.Severity, verdict.High), strikes.Text)
	}
}

// alertNearCap is told by the ledger.
func (g *Gate) alertNearCap(ctx context.Context, b *verdict.Budget, owner string) {
	whose := verdict.Frozen{Extent: b.Per, Name: owner}
	a := alert.Alert{
		Kind: alert.Budget, Severity: verdict.Medium, Resource: b.ID, Rule: guard.BudgetRule(b.ID),
		Text: fmt.Sprintf("%s has used or reserved %d%% or more of %s.", whose, budget.NearPercent, strings.TrimSpace(b.Cap.String()+" "+b.Unit)),
	}
	if s := g.Session(ctx); s != nil {
		a.Agent, a.Session = s.agent, s.id
	}
	body := map[string]string{"budget": b.ID, "per": b.Per.String(), "owner": owner}
	_ = g.alarm(&audit.Event{Kind: "budget-near", Agent: a.Agent, Session: a.Session, Body: body, Behind: true}, &a) // the next call learns of a failed log
}

func (g *Gate) alertBadFile(cause error) { g.alertPolicy(verdict.High, cause) }

// alertPolicy says that a file or a version has not gone live.
func (g *Gate) alertPolicy(severity verdict.Severity, cause error) {
	stays := g.Policy().ID()
	a := alert.Alert{
		Kind: alert.Policy, Severity: severity, Resource: stays.Name,
		Text: fmt.Sprintf("Policy %.12s stays in force: %v", stays.Hash, cause),
	}
	if len(g.config.Alerts) == 0 { // whoever has just saved the file is watching the terminal
		slog.Error("stilegate: policy alert", "text", a.Text)
	}
	_ = g.alarm(&audit.Event{Kind: "policy-refused", Body: a.Text, Behind: true}, &a) // the next call learns of a failed log
}

// alertFreeze tells of a freeze that no rule made.
func (g *Gate) alertFreeze(f *verdict.Frozen, receipt audit.Receipt) {
	a := alert.Alert{Kind: alert.Freeze, Severity: verdict.Critical, Resource: f.String(), Rule: verdict.GuardFrozen}
	a.Text = strings.TrimSpace(fmt.Sprintf("%s froze %s. %s", cmp.Or(f.By, "The host program"), f, f.Reason))
	switch f.Extent {
	case verdict.PerAgent:
		a.Agent.ID = f.Name
	case verdict.PerRole:
		a.Agent.Role = f.Name
	case verdict.PerSession:
		a.Session = f.Name
	}
	if g.outbox != nil {
		g.outbox.Raise(&a, receipt)
	}
}
