package replay

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"
	"unique"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/taint"
)

// A running is a call that ran in the log, and whose outcome is still to come.
type running struct {
	seat      *seat
	era       *era
	tool      string
	hash      uint64
	ran, runs bool     // by its verdict in the log, and by the policy's
	labels    []string // that the policy is sure to give its result
	bill
}

// start notes what follows from the call's new verdict.
func (r *replayer) start(ctx context.Context, id audit.ID, p *past, t *judge.Trial, again *rejudged) error {
	s, ran := p.seat, p.Verdict.Runs()
	runs := again.Verdict.Runs() && !p.repeated()
	if runs && !ran {
		s.ran = p.Held
	}
	s.upset = s.upset || runs != ran
	if again.Unjudged == "" {
		r.noteSpending(p, t.Charges, runs)
	}
	if !ran && !p.Observed {
		if runs { // nobody knows what it would have returned
			sure, may := t.Foreseen()
			s.doubts.labels = union(union(s.doubts.labels, sure), may)
			s.finish(p.Tool, p.hash, rand.Uint64(), true, 1, p.Time)
		}
		return nil
	}

	call := &running{seat: s, era: p.era, tool: p.Tool, hash: p.hash, ran: ran, runs: runs, bill: p.bill}
	r.running[id] = call
	s.doubts.tables = union(s.doubts.tables, p.era.tables)
	if p.era.labels != nil {
		var may []string
		if call.labels, may = t.Foreseen(); t.Acts == nil || p.Isolation != "" { // a command may have read any file
			may = p.era.labels
		}
		s.doubt(p.era, func(label string) bool { return slices.Contains(may, label) })
	}
	if again.Unjudged == "" || !ran {
		return nil
	}
	if p.hash == 0 {
		call.hash = rand.Uint64()
	}
	err := r.spendAsRecorded(ctx, p)
	call.bill = p.bill
	return err
}

// doubt notes those of the labels defined differently for which is holds.
func (h *history) doubt(e *era, is func(label string) bool) {
	for i, label := range e.labels {
		if is(label) {
			h.doubts.labels = union(h.doubts.labels, e.labels[i:i+1])
		}
	}
}

// finish notes a finished call. extra is 1 if only the policy lets it run, and -1 if only the log did.
func (h *history) finish(tool string, call, result uint64, counted bool, extra int, at time.Time) {
	tool = unique.Make(tool).Value() // as read, it would keep its whole entry in memory
	if extra >= 0 {
		h.memory.Finish(tool, call, result, counted, at)
	}
	if extra != 0 && counted {
		if h.extra == nil {
			h.extra = map[string]int{}
		}
		h.extra[tool] += extra
	}
}

func (r *replayer) outcome(ctx context.Context, e *audit.Entry) error {
	o, call := e.Outcome, r.running[e.ID]
	if call == nil {
		return nil
	}
	delete(r.running, e.ID)
	s := call.seat
	s.doubt(call.era, func(label string) bool {
		return slices.Contains(o.Labels, label) != slices.Contains(call.labels, label)
	})
	if err := r.remember(ctx, s, e); err != nil {
		return err
	}

	result := binary.LittleEndian.Uint64(o.Hash[:])
	if result == 0 {
		result = rand.Uint64()
	}
	extra := 0
	if call.ran && !call.runs {
		extra = -1
	}
	s.finish(call.tool, call.hash, result, o.Status != audit.NoEffect, extra, o.Time)
	return call.settle(ctx, o)
}

// remember takes on what the outcome added to session.seen.
func (r *replayer) remember(ctx context.Context, s *seat, e *audit.Entry) error {
	s.doubts.pruned = s.doubts.pruned || e.Pruned || e.Lost
	if e.Content == nil || len(r.policy.Remembered()) == 0 {
		return nil
	}
	memories, err := trail.Memories(e.Content)
	if err != nil {
		return err
	}
	return s.memory.Learn(ctx, taint.Origin{}, nil, nil, memories)
}
