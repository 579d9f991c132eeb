package enforce

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/taint"
)

// end returns the call's own error, joined with the gate's if there is one.
func (c *call) end(o *outcome) (withheld bool, err error) {
	if c.ended.Swap(true) {
		return true, errEnded
	}
	defer c.leave()
	if c.cancel != nil {
		c.cancel()
	}
	c.flight.Land()
	entry := audit.Outcome{Time: o.at, Decision: c.receipt.ID, Status: o.status(), Size: max(o.size, int64(len(o.result)))}
	if entry.Time.IsZero() {
		entry.Time = c.gate.store.Now()
	}
	var kept audit.Content
	learnErr := c.learn(o, &entry, &kept)
	c.session.memory.Finish(c.tool, c.hash, o.fingerprint(), entry.Status != audit.NoEffect, entry.Time)
	err = c.settle(o, &entry, &kept)
	if c.traced != nil {
		shielded(func() { c.traced(entry.Status) })
	}
	switch {
	case learnErr != nil:
		// The tool's error may hold labelled content too.
		return true, c.gate.withhold(errors.Join(learnErr, err))
	case err != nil:
		return false, errors.Join(o.err, c.gate.fault(err, "%w, but the gate could not settle it", ErrRan))
	}
	return false, o.err
}

// leave says that Close need not wait for the call.
func (c *call) leave() {
	if c.counted {
		c.counted = false
		c.gate.calls.Leave()
	}
}

// show labels a part of the result before the call ends.
func (c *call) show(o *outcome) error {
	o.unknown = true
	if err := c.learn(o, new(audit.Outcome), new(audit.Content)); err != nil {
		return c.gate.withhold(err)
	}
	return nil
}

// learn labels and remembers what came back, and notes both in the log's entry.
func (c *call) learn(o *outcome, entry *audit.Outcome, kept *audit.Content) error {
	if o.nothing || !c.Edition.AsksOfResults && len(o.labels) == 0 {
		return nil
	}
	ctx := context.WithoutCancel(c.caller)
	result := judge.Result{Spoken: !o.unknown && !o.abandoned && (!o.failed() || o.answered), Failed: o.failed()}
	if c.ReadsResult() {
		result.Value = canon.Result(o.result)
	}
	if err := c.session.memory.Fill(ctx, &c.Action.Session, c.Edition.Remembered); err != nil {
		return err
	}
	lesson := c.Learn(result)
	c.session.memory.Done()
	if lesson.NoEffect {
		entry.Status = audit.NoEffect
	}
	labels := slices.Concat(lesson.Labels, o.labels)
	if len(labels) == 0 && len(lesson.Memories) == 0 {
		return nil
	}

	var content any
	if len(labels) > 0 {
		slices.Sort(labels)
		entry.Labels, content = slices.Compact(labels), o.content(result.Value)
	}
	if err := trail.KeepMemories(kept, lesson.Memories); err != nil {
		return err
	}
	return c.session.memory.Learn(ctx, c.origin(), entry.Labels, content, lesson.Memories)
}

func (c *call) origin() taint.Origin {
	origin := taint.Origin{Tool: c.tool, Time: c.Action.Time}
	if c.receipt.ID != (audit.ID{}) {
		origin.Decision = c.receipt.ID.String()
	}
	return origin
}

// settle logs the outcome and corrects the budgets, in that order: a refund
// loosens, and so must not outlast a crash that loses its entry.
func (c *call) settle(o *outcome, entry *audit.Outcome, kept *audit.Content) error {
	log := c.gate.log
	var err error
	if !c.gate.dry() {
		if !o.unknown && (o.err != nil || o.rest != nil) { // a replay must tell results apart as the loop guard does
			entry.Hash = log.Digest(binary.BigEndian.AppendUint64(slices.Clip(o.result), o.fingerprint()))
		} else if !o.unknown {
			entry.Hash = log.Digest(o.result)
		}
		for _, use := range c.used {
			entry.Usage = append(entry.Usage, audit.Amount{Unit: use.Unit, Value: use.Amount})
		}
		err = log.Outcome(entry, kept)
	}
	refund := entry.Status == audit.NoEffect && len(c.used) == 0
	if len(c.Charges) == 0 || !refund && len(c.used) == 0 {
		return err
	}
	ctx := context.WithoutCancel(c.caller)
	if err == nil && !c.gate.config.Buffered {
		err = log.sync(ctx)
	}
	switch {
	case !refund:
		return errors.Join(err, c.reservation.Settle(ctx, c.gate.store.Now(), c.used...))
	case err == nil:
		return c.reservation.Refund(ctx)
	}
	return err
}
