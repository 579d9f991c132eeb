package evidence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// Patterns are what keeps happening.
type Patterns struct {
	Decisions int64 `json:"decisions"`
	Axis      Axis  `json:"axis"`
	// Hits has each agent and rule that met more than once, the most frequent first.
	Hits []Hit `json:"hits"`
	// AlwaysApproved has each rule and tool for which people approved three
	// requests or more and rejected none, the most frequent first.
	AlwaysApproved []Escalation `json:"always_approved"`
}

// A Hit counts the calls of an agent to which one rule gave any verdict but allow.
type Hit struct {
	Agent    string    `json:"agent"`
	Rule     string    `json:"rule"`
	Count    int64     `json:"count"`
	Verdicts Counts    `json:"verdicts"`
	First    time.Time `json:"first"`
	Last     time.Time `json:"last"`
	Trend    []int64   `json:"trend"` // along the axis
}

// An Escalation counts the requests that people approved for one rule and tool.
type Escalation struct {
	Rule     string `json:"rule"`
	Tool     string `json:"tool"`
	Approved int    `json:"approved"`
}

const (
	fewestHits      = 2
	fewestApprovals = 3
)

type tally struct {
	timeline
	verdicts Counts
}

func (t *tally) add(d *audit.Decision) {
	t.timeline.add(d.Time)
	*t.verdicts.of(d.Verdict)++
}

type answers struct {
	approved map[string]bool // by request, which may have several votes
	rejected bool
}

// FindPatterns ranks the repeated hits among the entries that match q, and the
// escalations that are always approved.
func FindPatterns(ctx context.Context, s audit.Storage, q audit.Query) (*Patterns, error) {
	var all timeline
	hits, votes := map[[2]string]*tally{}, map[[2]string]*answers{}
	err := each(ctx, s, q, func(e *audit.Entry) error {
		if d := e.Decision; d != nil {
			if all.add(d.Time); d.Verdict != verdict.Allow {
				entry(hits, [2]string{d.Agent.ID, d.Rule}).add(d)
			}
		}
		if e.Kind != "approval" {
			return nil
		}
		var vote struct {
			Held, Tool, Rule string
			Approves         bool
		}
		err := bodyOf(e, &vote)
		a := entry(votes, [2]string{vote.Rule, vote.Tool})
		if a.rejected = a.rejected || !vote.Approves; a.approved == nil {
			a.approved = map[string]bool{}
		}
		a.approved[vote.Held] = true
		return err
	})
	if err != nil {
		return nil, err
	}

	p := &Patterns{Decisions: all.count, Axis: all.axis(), Hits: []Hit{}, AlwaysApproved: []Escalation{}}
	for key, t := range hits {
		if t.count >= fewestHits {
			p.Hits = append(p.Hits, Hit{key[0], key[1], t.count, t.verdicts, t.first, t.last, t.on(p.Axis)})
		}
	}
	for key, a := range votes {
		if !a.rejected && len(a.approved) >= fewestApprovals {
			p.AlwaysApproved = append(p.AlwaysApproved, Escalation{key[0], key[1], len(a.approved)})
		}
	}
	slices.SortFunc(p.Hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Rule, b.Rule))
	})
	slices.SortFunc(p.AlwaysApproved, func(a, b Escalation) int {
		return cmp.Or(cmp.Compare(b.Approved, a.Approved), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Tool, b.Tool))
	})
	return p, nil
}
