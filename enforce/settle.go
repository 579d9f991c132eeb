package enforce

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/taint"
)

// ErrRan marks an error of the gate's that came after the call had run, so the
// call should not simply be tried again.
var ErrRan = errors.New("the call ran")

var errEnded = errors.New("the call has already ended")

// NoEffect marks a tool's error as one that changed nothing, so that the call
// costs nothing and is not counted. Any other error keeps its cost.
func NoEffect(err error) error {
	if err == nil {
		return nil
	}
	return noEffect{err}
}

type noEffect struct{ error }

func (e noEffect) Unwrap() error { return e.error }

// An outcome is how a call ended, as an adapter hands it to the pipeline.
type outcome struct {
	result []byte
	err    error

	at        time.Time // instead of the clock
	size      int64     // of the whole result, where result is only a part of it
	unknown   bool      // the gate was not shown the result
	nothing   bool      // nobody answered, so there is nothing to label
	answered  bool      // result is the tool's own word, even with an error
	rest      []byte    // JSON that came with the result, and gets its labels
	abandoned bool
	labels    []string // besides those of the policy's sources
}

// End settles the call with what it returned, and returns what the agent may
// have: normally result and err as they are. If the result's label cannot be
// stored, the result is withheld and the error is [ErrRan].
func (c *Call) End(result []byte, err error) ([]byte, error) {
	withheld, err := c.end(&outcome{result: result, err: err})
	if withheld {
		return nil, err
	}
	return result, err
}

// end returns the call's own error, joined with the gate's if there is one.
func (c *Call) end(o *outcome) (withheld bool, err error) {
	if c.ended.Swap(true) {
		return true, errEnded
	}
	if c.cancel != nil {
		c.cancel()
	}
	c.flight.Land()
	ctx := c.caller
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	entry := audit.Outcome{Time: o.at, Decision: c.receipt.ID, Status: o.status(), Size: max(o.size, int64(len(o.result)))}
	var kept audit.Content
	learnErr := c.learn(ctx, o, &entry, &kept)
	c.session.memory.Finish(c.tool, c.hash, o.fingerprint(), entry.Status != audit.NoEffect)
	err = c.settle(ctx, o, &entry, &kept)
	if c.traced != nil {
		shielded(func() { c.traced(entry.Status) })
	}
	switch {
	case learnErr != nil:
		// The tool's error may hold labelled content too.
		return true, fmt.Errorf("%w, but its result is withheld, since the gate could not store what it learned: %w", ErrRan, errors.Join(learnErr, err))
	case err != nil:
		return false, errors.Join(o.err, fmt.Errorf("%w, but the gate could not settle it: %w", ErrRan, err))
	}
	return false, o.err
}

func (o *outcome) status() audit.Status {
	switch _, marked := errors.AsType[noEffect](o.err); {
	case o.abandoned:
		return audit.Abandoned
	case marked:
		return audit.NoEffect
	case o.err != nil:
		return audit.Failed
	}
	return audit.OK
}

// fingerprint tells the loop guard whether two results are the same.
func (o *outcome) fingerprint() uint64 {
	if o.unknown {
		return rand.Uint64()
	}
	sum := xxhash.Sum64(o.result)
	if o.rest != nil {
		sum += xxhash.Sum64(o.rest)
	}
	if o.err != nil {
		sum ^= xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(o.err.Error()), sum))
	}
	return sum
}

// learn labels and remembers what came back, and notes both in the log's entry.
func (c *Call) learn(ctx context.Context, o *outcome, entry *audit.Outcome, kept *audit.Content) (err error) {
	if o.nothing {
		return nil
	}
	var result any
	if slices.ContainsFunc(c.acts, func(a act) bool { return a.plan.ReadsResult() }) {
		result = canon.Result(o.result)
	}
	if err := c.session.memory.Fill(ctx, &c.action.Session, c.edition.remembered); err != nil {
		return err
	}
	labels := o.labels
	var memories []session.Memory
	for _, a := range c.acts {
		a.Session = c.action.Session
		labels = append(labels, a.plan.Labels(a.Action, result)...)
		if o.unknown || o.err != nil && !o.answered || o.abandoned {
			continue
		}
		if a.plan.Failed(a.Action, result) {
			if len(c.acts) == 1 || a.Action == &c.action {
				entry.Status = audit.NoEffect
			}
			continue
		}
		if o.err != nil {
			continue
		}
		for _, m := range a.plan.Remember(a.Action, result) {
			memories = append(memories, session.Memory(m))
		}
	}
	c.session.memory.Done()
	if len(labels) == 0 && len(memories) == 0 {
		return nil
	}

	if result == nil && len(labels) > 0 {
		result = canon.Result(o.result)
	}
	if o.rest != nil {
		result = []any{result, canon.Result(o.rest)}
	}
	if o.err != nil {
		result = []any{result, o.err.Error()}
	}
	entry.Labels = slices.Compact(slices.Sorted(slices.Values(labels)))
	if kept.Seen, err = memoriesJSON(memories); err != nil {
		return err
	}
	kept.Data = forgottenJSON(memories)
	return c.session.memory.Learn(ctx, c.origin(), entry.Labels, result, memories)
}

func (c *Call) origin() taint.Origin {
	origin := taint.Origin{Tool: c.tool, Time: c.at}
	if c.receipt.ID != (audit.ID{}) {
		origin.Decision = c.receipt.ID.String()
	}
	return origin
}

// memoriesJSON spells remembered values as they stand in session.seen.
func memoriesJSON(memories []session.Memory) ([]byte, error) {
	if len(memories) == 0 {
		return nil, nil
	}
	seen := map[string]map[string]any{}
	for _, m := range memories {
		if seen[m.Name] == nil {
			seen[m.Name] = map[string]any{}
		}
		seen[m.Name][m.Key] = m.Value
	}
	raw, _, err := canon.Exact(seen)
	return raw, err
}

// settle logs the outcome and corrects the budgets, in that order: a refund
// loosens, and so must not outlast a crash that loses its entry.
func (c *Call) settle(ctx context.Context, o *outcome, entry *audit.Outcome, kept *audit.Content) error {
	log := c.gate.log
	var err error
	if log.Log != nil {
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
	if len(c.charges) == 0 || !refund && len(c.used) == 0 {
		return err
	}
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
