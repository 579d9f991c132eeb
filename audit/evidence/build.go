package evidence

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// Build verifies a log, and makes the safety case of a policy from it. Running
// the policy's tests takes a gate, so most programs call Gate.SafetyCase of
// package enforce. Of q it uses only Since, Until and Progress.
func Build(ctx context.Context, s audit.Storage, p *policy.Policy, tests []Test, q audit.Query) (*Case, error) {
	report, err := audit.Verify(ctx, s, audit.VerifyOptions{Progress: half(q.Progress, 0)})
	if err != nil {
		return nil, err
	}
	b := &builder{
		Case:   &Case{Policy: p.ID(), Made: time.Now().UTC(), Since: q.Since.UTC(), Until: q.Until.UTC(), Tests: append([]Test{}, tests...), Log: *report},
		ledger: newLedger(q), records: map[string]*record{}, versions: map[string]*Version{},
	}
	if err := each(ctx, s, audit.Query{Progress: half(q.Progress, 1)}, b.add); err != nil {
		return nil, err
	}
	b.Obedience, b.Axis = *b.ledger.close(b.Made), b.all.axis()
	b.Trend = make([]Counts, b.Axis.Steps)
	for _, v := range verdicts {
		for i, n := range b.byVerdict[v].on(b.Axis) {
			*b.Trend[i].of(v) = n
		}
	}
	b.version(p.ID())
	b.listRules(p)
	b.listHazards(p)
	b.findGaps()
	return b.Case, nil
}

// half reports the progress of the first or second of two passes.
func half(progress func(done, total int64), pass int64) func(done, total int64) {
	if progress == nil {
		return nil
	}
	return func(done, total int64) { progress(pass*total+done, 2*total) }
}

type builder struct {
	*Case
	ledger    *ledger
	all       timeline
	byVerdict [len(verdicts)]timeline
	records   map[string]*record
	versions  map[string]*Version // by hash
}

type record struct {
	tally
	observed, latest int64
}

func (b *builder) add(e *audit.Entry) error {
	d := e.Decision
	switch {
	case e.Index >= b.Log.Size, e.Outcome != nil:
		return nil
	case d == nil:
		if err := b.addStep(e); err != nil {
			return err
		}
		return b.ledger.add(e)
	case !within(&b.ledger.period, d.Time):
		return nil
	}
	b.all.add(d.Time)
	b.byVerdict[d.Verdict].add(d.Time)
	*b.Decisions.of(d.Verdict)++
	r := entry(b.records, d.Rule)
	r.add(d)
	if r.latest = e.Index; d.Observed && d.Verdict != verdict.Allow {
		r.observed++
	}
	v := b.version(d.Policy)
	if v.Decisions++; v.Decisions == 1 || d.Time.Before(v.First) {
		v.First = d.Time
	}
	if d.Time.After(v.Last) {
		v.Last = d.Time
	}
	return nil
}

func (b *builder) listRules(p *policy.Policy) {
	b.Rules = []*Rule{}
	written := map[string]*Rule{}
	for _, rule := range p.Rules() {
		written[rule.ID] = &Rule{ID: rule.ID, Written: &rule}
		b.Rules = append(b.Rules, written[rule.ID])
	}
	for _, id := range slices.Sorted(maps.Keys(b.records)) {
		if written[id] == nil {
			written[id] = &Rule{ID: id}
			b.Rules = append(b.Rules, written[id])
		}
	}
	for _, test := range b.Tests {
		for _, id := range test.Rules {
			if r := written[id]; r != nil && test.Got == test.Want {
				r.Tests = append(r.Tests, test.Line)
			}
		}
	}
	for _, r := range b.Rules {
		record := entry(b.records, r.ID)
		if r.Decided, r.Observed, r.Trend = record.verdicts, record.observed, record.on(b.Axis); record.count > 0 {
			r.Latest = new(record.latest)
		}
	}
}

func (b *builder) listHazards(p *policy.Policy) {
	controls := map[string][]string{}
	for _, rule := range p.Rules() {
		for _, name := range rule.Hazards {
			controls[name] = append(controls[name], rule.ID)
		}
	}
	b.Hazards = []Hazard{}
	for _, name := range slices.Sorted(maps.Keys(p.Hazards())) {
		b.Hazards = append(b.Hazards, Hazard{name, p.Hazards()[name], append([]string{}, controls[name]...)})
	}
}
