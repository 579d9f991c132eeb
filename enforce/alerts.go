package enforce

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/verdict"
)

// alerting is the part of a gate that calls for people's attention.
type alerting struct {
	outbox  *alert.Outbox // nil in a dry run
	strikes strikes
}

func (g *Gate) openAlerts() (err error) {
	if g.log.Log == nil {
		return nil
	}
	if g.outbox, err = alert.Open(g.store, g.log.sync, g.config.Alerts...); err == nil {
		g.closers = append(g.closers, g.outbox.Close)
	}
	return err
}

// Alerts returns the alerts of every process that shares the gate's state.
func (g *Gate) Alerts() *alert.Outbox { return g.outbox }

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
func (c *Call) alert() {
	d := c.logged()
	if d.Severity < verdict.High && d.Verdict.Runs() && d.Conditions == nil || c.gate.outbox == nil {
		return
	}
	raise := func(kind alert.Kind, severity verdict.Severity, text string, to ...string) {
		a := alert.Alert{
			Kind: kind, Severity: severity, Agent: c.agent, Resource: c.publicTool(), Rule: d.Rule, Text: text, To: to, Observed: d == c.observed,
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
	if d.Verdict == verdict.Deny && !slices.Contains(noStrike, d.Rule) && c.gate.strikes.add(c.agent.ID, d.Rule, c.at) {
		raise(alert.Repeat, max(d.Severity, verdict.High), repeatText)
	}
}

const (
	repeatAfter  = 5
	repeatWithin = 10 * time.Minute
	repeatText   = "The rule has denied this agent 5 times within 10 minutes."
	maxStrikes   = 100_000 // pairs of agent and rule
)

// noStrike are the denials that say nothing of an agent's persistence. One
// command can run into its sandbox many times.
var noStrike = []string{verdict.GuardFrozen, verdict.GuardFault, verdict.GuardSandbox}

// strikes counts this process's denials by agent and rule.
type strikes struct {
	mu     sync.Mutex
	counts map[[2]string]strike
}

// A strike holds the times of the latest denials, oldest first.
type strike [repeatAfter - 1]int64

// add notes a denial, and reports whether it completes a run.
func (s *strikes) add(agent, rule string, at time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil || len(s.counts) >= maxStrikes {
		s.counts = map[[2]string]strike{}
	}
	key, now := [2]string{agent, rule}, at.UnixMilli()
	old := s.counts[key]
	if old[0] != 0 && now-old[0] <= repeatWithin.Milliseconds() {
		delete(s.counts, key)
		return true
	}
	copy(old[:], old[1:])
	old[len(old)-1] = now
	s.counts[key] = old
	return false
}

// nearCap is told by the ledger.
func (g *Gate) nearCap(ctx context.Context, b *verdict.Budget, owner string) {
	whose := verdict.Frozen{Extent: b.Per, Name: owner}
	a := alert.Alert{
		Kind: alert.Budget, Severity: verdict.Medium, Resource: b.ID, Rule: "budget:" + b.ID,
		Text: fmt.Sprintf("%s has used %d%% or more of %s.", whose, budget.NearPercent, strings.TrimSpace(b.Cap.String()+" "+b.Unit)),
	}
	if s := g.Session(ctx); s != nil {
		a.Agent, a.Session = s.agent, s.id
	}
	body := map[string]string{"budget": b.ID, "per": b.Per.String(), "owner": owner}
	_ = g.alarm(&audit.Event{Kind: "budget-near", Agent: a.Agent, Session: a.Session, Body: body, Behind: true}, &a) // the next call learns of a failed log
}

// policyTrouble says that a file or a version has not gone live.
func (g *Gate) policyTrouble(severity verdict.Severity, cause error) {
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
