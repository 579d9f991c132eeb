package enforce

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// Why a call cannot be judged again.
const (
	whyPruned   = "its arguments were pruned"
	whyLost     = "its arguments are lost"
	whyHashed   = "only a hash of its arguments was kept"
	whyThawed   = "it came under a freeze that this policy would not have imposed"
	whyMoved    = "its paths or programs no longer resolve as they did"
	whyLabels   = "it depends on labels that this policy would have given differently: "
	whyTables   = "it reads what this policy remembers differently: "
	whyForgot   = "it reads remembered values that were pruned"
	whyLiveFact = "it reads a live fact that was not fetched: "
)

func (r *Replayer) decision(ctx context.Context, e *audit.Entry) (again Rejudged, err error) {
	p := &past{Decision: e.Decision, content: e.Content}
	if p.era, err = r.eraOf(ctx, e); err != nil {
		return again, err
	}
	if p.seat, err = r.seatOf(ctx, e.Decision); err != nil {
		return again, err
	}
	if err := p.read(r); err != nil {
		return again, err
	}
	r.openAccount(p.seat)

	c := &r.call
	*c = Call{}
	defer c.release()
	again.Decision = p.asRecorded()
	switch {
	case r.freezes.cover(p.seat.lineage):
		again.Decision = *guardFrozen.because("Nothing runs: this policy would have frozen it before.")
	case p.Rule == verdict.GuardFrozen && r.freezes.spare(p.seat.lineage):
		again.Unjudged = whyThawed
	case p.Unjudged || slices.Contains(beyondPolicy, p.Rule):
	case e.Pruned:
		again.Unjudged = whyPruned
	case e.Content == nil:
		again.Unjudged = whyLost
	case e.Content.Args == nil:
		again.Unjudged = whyHashed
	default:
		if again.Unjudged = p.judge(c); again.Unjudged == "" {
			p.answer(c)
			err = r.reserve(p, c)
			again.Decision, again.Changed = c.decision, p.otherTerms(c)
		}
	}
	again.Policy, again.Changed = r.config.Policy.ID(), again.Changed || again.Verdict != p.Verdict
	if err == nil && again.Unjudged == "" {
		r.freezes.impose(p, &again.Decision)
	}
	return again, cmp.Or(err, r.start(ctx, e.ID, p, c, &again))
}

// beyondPolicy are the refusals that no policy could have spared a call.
var beyondPolicy = []string{verdict.GuardSession, verdict.GuardFault, verdict.GuardSandbox, verdict.GuardFrozen}

func (p *past) asRecorded() verdict.Decision {
	return verdict.Decision{Verdict: p.Verdict, Severity: p.Severity, Rule: p.Rule, Reason: p.Reason, Category: p.Category}
}

// judge takes the call through the gate's own steps as far as its budgets, and
// returns why the verdict cannot be relied on, if it cannot.
func (p *past) judge(c *Call) (unjudged string) {
	p.run(c)
	if steps := cmp.Or(c.first, &firstPass{steps: c.stepsHash()}).steps; steps != p.Steps && steps != 0 && p.Steps != 0 {
		return whyMoved
	}
	if p.era.same {
		return ""
	}
	if why := p.missing(c); why != "" {
		return why
	}
	// A label in doubt matters only if the verdict turns on it.
	doubtful := p.seat.doubts.labels
	if doubtful == nil {
		return ""
	}
	none := func(labels []string) []string {
		return slices.DeleteFunc(slices.Clone(labels), func(label string) bool { return slices.Contains(doubtful, label) })
	}
	all := func(labels []string) []string { return union(labels, doubtful) }
	for _, change := range [][2]func([]string) []string{{none, none}, {all, none}, {all, all}} {
		other, d, trial := *p, *p.Decision, new(Call)
		d.Labels, other.given, other.changed.Carried = change[0](d.Labels), change[1](p.given), change[1](p.changed.Carried)
		other.Decision = &d
		other.run(trial)
		if trial.release(); trial.decision.Verdict != c.decision.Verdict {
			return whyLabels + strings.Join(doubtful, ", ")
		}
	}
	return ""
}

func (p *past) run(c *Call) {
	p.era.stage.play(p.seat)
	ctx, g := p.era.stage.ctx, p.era.stage.Gate
	c.request = request{tool: p.Tool, args: p.content.Args, recorded: p.Time, stated: p.facts, askOnly: true, past: p}
	c.caller, c.ctx, c.gate, c.edition = ctx, ctx, g, g.inForce.Load()
	c.edition.own, g.config.Unconfined = p.era.Own, p.Isolation == unconfined
	if p.Isolation != "" {
		c.adapter = new(run)
	}
	c.decision.Verdict = verdict.Allow
	c.guarded(func(c *Call) {
		if c.admit() {
			c.judge()
			c.applyConditions()
		}
	})
}

// missing says what the policy reads for the call that the log does not hold.
func (p *past) missing(c *Call) string {
	doubts := p.seat.doubts
	for _, a := range c.acts {
		for _, name := range p.era.Live {
			if _, fetched := a.Facts[name]; !fetched && a.plan.ReadsFact(name) {
				return whyLiveFact + name
			}
		}
		if doubts.tables == nil && !doubts.pruned {
			continue
		}
		read := a.plan.SeenBy(a.Action)
		if i := slices.IndexFunc(doubts.tables, func(name string) bool { return read[name] != nil }); i >= 0 {
			return whyTables + doubts.tables[i]
		}
		if doubts.pruned && read != nil {
			return whyForgot
		}
	}
	return ""
}

// answer lets stand what people, the file system and the adapter said.
func (p *past) answer(c *Call) {
	recorded := p.asRecorded()
	switch held := p.Held != "" && c.decision.Verdict == verdict.Escalate; {
	case p.Rule == verdict.GuardSelf, p.Vetoed:
		c.tighten(&recorded)
	case held && p.Verdict.Runs():
		if c.decision.Verdict = verdict.Allow; c.decision.Conditions != nil {
			c.decision.Verdict = verdict.Conditional
		}
	case held && p.Verdict == verdict.Deny && p.overspent() == "":
		c.tighten(&recorded)
	}
}

// otherTerms reports whether a call that ran under conditions would run under others.
func (p *past) otherTerms(c *Call) bool {
	if p.Verdict != verdict.Conditional || c.decision.Verdict != verdict.Conditional {
		return false
	}
	return !slices.Equal(p.Conditions, conditionNames(c.decision.Conditions)) || c.changed && !sameJSON(c.judged, p.changed.Args)
}

func sameJSON(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(sortedJSON(a), sortedJSON(b))
}

// sortedJSON spells arguments in one way, whatever the order of their keys.
func sortedJSON(raw json.RawMessage) []byte {
	_, args, err := canon.Args(raw)
	if err != nil {
		return raw
	}
	sorted, _ := canon.Marshal(args) // what was parsed has a JSON form
	return sorted
}
