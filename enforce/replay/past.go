package replay

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// A past is a recorded decision with all that it rested on. It is the witness
// while the call is judged again.
type past struct {
	*audit.Decision
	trail.Circumstances
	content *audit.Content
	era     *era
	seat    *seat

	facts    facts.Set
	given    []string     // the labels that the arguments carried as they were given
	changed  judge.Undone // the call after conditions, if they changed it
	seen     map[string]any
	calls    map[string]int
	sameLoop bool // the loop guard is worded as it was

	hash   uint64 // of the tool and its arguments, once it is judged
	filled bool   // whether a trial borrows the seat's memory
	bill
}

func (p *past) read(r *replayer) (err error) {
	kept := p.content
	if kept == nil {
		return nil
	}
	if kept.Data != nil {
		var more trail.Circumstances
		if err := json.Unmarshal(kept.Data, &more); err != nil {
			return err
		}
		if p.Circumstances = more; more.Hidden != "" {
			p.Decision = new(*p.Decision) // reports go on hiding it
			p.Tool = more.Hidden
		}
	}
	if p.given = p.Decision.Carried; kept.Changed != nil {
		p.given, p.changed = p.Circumstances.Carried, judge.Undone{Args: kept.Changed, Carried: p.Decision.Carried}
	} else if p.Undone != nil {
		p.changed = *p.Undone
	}
	if kept.Calls != nil {
		var calls map[string]int
		if err := json.Unmarshal(kept.Calls, &calls); err != nil {
			return err
		}
		p.calls = map[string]int{}
		maps.Copy(p.calls, calls)
	}
	if p.seen, err = trail.Seen(kept); err != nil || p.Unjudged {
		return err
	}
	p.sameLoop = r.alike(p.era, verdict.GuardLoop)
	p.facts, err = p.seat.factsOf(kept.Facts, p.Unknown)
	return err
}

// run judges the call again. Call release afterwards.
func (p *past) run(ctx context.Context, t *judge.Trial) {
	s, e := p.seat, &p.era.edition
	e.Unconfined = p.Isolation == judge.Unconfined
	t.Edition, t.Reach, t.Witness, t.Facts = e, p.era.stage.reachOf(s), p, p.facts
	t.Action = verdict.Action{Tool: p.Tool, Agent: t.Reach.Agent, Time: p.Time, Session: verdict.Session{ID: s.link.Session, Task: s.link.Task}}
	t.Run(func() {
		t.Tighten(t.Reach.Denial)
		given, args, err := canon.Args(p.content.Args)
		if t.Given, t.Judged = given, given; err != nil {
			t.Tighten(guard.BadArgs(err))
		} else if err := s.memory.Fill(ctx, &t.Action.Session, e.Remembered); err != nil {
			t.Fail("read the session's memory", err)
		} else {
			p.filled, p.hash = true, canon.Hash(p.Tool, args)
			p.recall(&t.Action.Session)
			if t.Judge(ctx, args) && t.Changed && !t.Refused() && !p.SetAt.IsZero() {
				t.Backdate(ctx, p.SetAt, func() bool { return true })
			}
		}
	})
}

func (p *past) release() {
	if p.filled {
		p.filled = false
		p.seat.memory.Done()
	}
}

// recall gives the session the labels, remembered values and counts that it had.
func (p *past) recall(s *verdict.Session) {
	s.Labels = p.Labels
	if p.calls != nil {
		s.Calls = maps.Clone(p.calls)
		for tool, extra := range p.seat.extra {
			if s.Calls[tool] += extra; s.Calls[tool] <= 0 {
				delete(s.Calls, tool)
			}
		}
	}
	// What the decision read is exact. Another policy may read more, which
	// comes from the outcomes so far.
	for name, table := range p.seen {
		read, _ := table.(map[string]any)
		known, kept := s.Seen[name].(map[string]any)
		if !kept || !p.era.same && contains(known, read) {
			continue
		}
		if !p.era.same {
			read = canon.With(known, read)
		}
		s.Seen = canon.With(s.Seen, map[string]any{name: read})
	}
}

func contains(table, part map[string]any) bool {
	for key, value := range part {
		if known, ok := table[key]; !ok || !reflect.DeepEqual(known, value) {
			return false
		}
	}
	return true
}

// Examine returns the labels that the log says the arguments carried.
func (p *past) Examine(t *judge.Trial) (hits []taint.Hit, err error) {
	carried := p.given
	if t.Changed && sameJSON(t.Judged, p.changed.Args) {
		carried = p.changed.Carried
	}
	for _, label := range carried {
		hits = append(hits, taint.Hit{Label: label, Origin: taint.Origin{Tool: "an earlier result"}})
	}
	if p.Isolation != "" {
		_, _, err = t.Confine()
	}
	return hits, err
}

// Looping answers as the log did, for as long as nothing gives it cause not to.
func (p *past) Looping(t *judge.Trial) bool {
	if p.sameLoop && !p.seat.upset {
		// Another refusal may have hidden the guard's.
		if stopped := p.Rule == verdict.GuardLoop; stopped || p.era.same || !p.Verdict.Stricter(verdict.Escalate) {
			return stopped
		}
	}
	return p.seat.memory.Looping(p.hash, t.Edition.Policy.LoopRepeats(), t.Action.Time)
}
