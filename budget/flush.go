package budget

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

const (
	flushBatch   = 256
	flushTimeout = time.Minute
)

// flush gives the jobs' leases back, and stores their refunds and debts.
func (l *Ledger) flush(ctx context.Context, jobs []*job) (err error) {
	if len(jobs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	byKey := map[string]*job{}
	jobs = slices.DeleteFunc(jobs, func(j *job) bool {
		first := byKey[j.c.key]
		if first == nil {
			byKey[j.c.key] = j
		} else if !j.refund.zero() {
			first.terms, first.now, first.refund = j.terms, j.now, first.refund.plus(j.refund)
		}
		return first != nil
	})
	for batch := range slices.Chunk(jobs, flushBatch) {
		err = cmp.Or(err, l.flushBatch(ctx, batch))
	}
	return err
}

func (l *Ledger) flushBatch(ctx context.Context, jobs []*job) error {
	if _, err := l.claim(ctx, jobs, false); err != nil {
		return err
	}
	landed := false
	defer func() { l.release(jobs, landed) }()
	var work []*job
	for _, j := range jobs {
		if j.refund.zero() {
			j.terms, j.now = j.held.terms, spend{j.held.last, j.held.size}.and(j.held.owed).at
		}
		if j.stale || !j.held.size.zero() || !j.refund.zero() {
			work = append(work, j)
		}
	}
	if len(work) == 0 {
		return nil
	}
	var unreadable error // one damaged record must not keep back the rest
	err := l.store.Update(ctx, func(tx store.Tx) error {
		clock := l.realTime()
		unreadable = nil
		for _, j := range work {
			if err := j.load(tx, l.holder, clock); err != nil {
				unreadable = err
			} else if err := j.write(tx, l.holder, clock); err != nil {
				return err
			}
		}
		return nil
	})
	if landed = err == nil; landed {
		l.warn(ctx, work)
	}
	return errors.Join(err, unreadable)
}
