package replay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/trail"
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

func (r *replayer) decision(ctx context.Context, e *audit.Entry) (again rejudged, err error) {
	p := &past{Decision: e.Decision, content: e.Content}
	if p.era, err = r.eraOf(e); err != nil {
		return again, err
	}
	if p.seat, err = r.seatOf(ctx, e.Decision); err != nil {
		return again, err
	}
	if err := p.read(r); err != nil {
		return again, err
	}
	r.openAccount(p.seat)

	t := &r.trial
	*t = judge.Trial{}
	defer p.release()
	again.Decision = p.asRecorded()
	switch {
	case r.freezes.cover(p.seat.lineage):
		again.Decision = *guard.Frozen.Because("Nothing runs: this policy would have frozen it before.")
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
		if again.Unjudged = p.judge(ctx, t); again.Unjudged == "" {
			p.answer(t)
			err = r.reserve(ctx, p, t)
			again.Decision, again.Changed = t.Decision, p.otherTerms(t)
		}
	}
	again.Policy, again.Changed = r.policy.ID(), again.Changed || again.Verdict != p.Verdict
	if err == nil && again.Unjudged == "" {
		r.freezes.impose(p, &again.Decision)
	}
	return again, cmp.Or(err, r.start(ctx, e.ID, p, t, &again))
}

// beyondPolicy are the refusals that no policy could have spared a call.
var beyondPolicy = []string{verdict.GuardSession, verdict.GuardFault, verdict.GuardSandbox, verdict.GuardFrozen}

func (p *past) asRecorded() verdict.Decision {
	return verdict.Decision{Verdict: p.Verdict, Severity: p.Severity, Rule: p.Rule, Reason: p.Reason, Category: p.Category}
}

// judge takes the call as far as its budgets, and
// returns why the verdict cannot be relied on, if it cannot.
func (p *past) judge(ctx context.Context, t *judge.Trial) (unjudged string) {
	p.run(ctx, t)
	if steps := cmp.Or(t.First, &judge.FirstPass{Steps: t.StepsHash()}).Steps; steps != p.Steps && steps != 0 && p.Steps != 0 {
		return whyMoved
	}
	if p.era.same {
		return ""
	}
	if why := p.missing(t); why != "" {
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
		other, d, trial := *p, *p.Decision, new(judge.Trial)
		d.Labels, other.given, other.changed.Carried = change[0](d.Labels), change[1](p.given), change[1](p.changed.Carried)
		other.Decision, other.filled = &d, false
		other.run(ctx, trial)
		if other.release(); trial.Decision.Verdict != t.Decision.Verdict {
			return whyLabels + strings.Join(doubtful, ", ")
		}
	}
	return ""
}

// missing says what the policy reads for the call that the log does not hold.
func (p *past) missing(t *judge.Trial) string {
	doubts := p.seat.doubts
	for _, a := range t.Acts {
		for _, name := range p.era.Live {
			if _, fetched := a.Facts[name]; !fetched && a.Plan.ReadsFact(name) {
				return whyLiveFact + name
			}
		}
		if doubts.tables == nil && !doubts.pruned {
			continue
		}
		read := a.Plan.SeenBy(a.Action)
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
func (p *past) answer(t *judge.Trial) {
	recorded := p.asRecorded()
	switch held := p.Held != "" && t.Decision.Verdict == verdict.Escalate; {
	case p.Rule == verdict.GuardSelf, p.Vetoed:
		t.Tighten(&recorded)
	case held && p.Verdict.Runs():
		t.Approve()
	case held && p.Verdict == verdict.Deny && p.overspent() == "":
		t.Tighten(&recorded)
	}
}

// otherTerms reports whether a call that ran under conditions would run under others.
func (p *past) otherTerms(t *judge.Trial) bool {
	if p.Verdict != verdict.Conditional || t.Decision.Verdict != verdict.Conditional {
		return false
	}
	return !slices.Equal(p.Conditions, trail.ConditionNames(t.Decision.Conditions)) || t.Changed && !sameJSON(t.Judged, p.changed.Args)
}

func sameJSON(a, b json.RawMessage) bool {
	return bytes.Equal(a, b) || bytes.Equal(trail.Sorted(a), trail.Sorted(b))
}
