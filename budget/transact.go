package budget

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/stilegate/stilegate/store"
)

// judge refuses loaded jobs that do not fit. If all would fit once other
// processes gave their leases back, it also returns the jobs that need those.
func judge(jobs []*job) (waitFor []*job, refusal error) {
	for _, j := range jobs {
		if !j.cap.less(j.used.plus(j.need)) {
			continue
		}
		if refusal = j.refusal(); j.cap.less(j.used.minus(j.awaited).plus(j.need)) {
			return nil, refusal
		}
		waitFor = append(waitFor, j)
	}
	return waitFor, refusal
}

func (l *Ledger) loadAll(from store.Reader, jobs []*job, clock moment) error {
	for _, j := range jobs {
		if err := j.load(from, l.holder, clock); err != nil {
			return err
		}
	}
	return nil
}

// look loads the jobs and lets decide judge them, spending nothing.
func (l *Ledger) look(ctx context.Context, jobs []*job, decide func() (waitFor []*job, err error)) error {
	return l.persist(ctx, func() ([]*job, error) {
		if _, err := l.claim(ctx, jobs, false); err != nil {
			return nil, err
		}
		defer l.release(jobs, false)
		if err := l.store.View(ctx, func(r store.Reader) error { return l.loadAll(r, jobs, l.realTime()) }); err != nil {
			return nil, err
		}
		return decide()
	})
}

// reserve spends on all of the jobs' counters in one transaction, or on none.
// It returns what release does.
func (l *Ledger) reserve(ctx context.Context, jobs []*job) (seq uint64, clock moment, err error) {
	if err := l.noteWindows(ctx, jobs); err != nil {
		return 0, 0, err
	}
	err = l.persist(ctx, func() (waitFor []*job, refusal error) {
		rest, err := l.claim(ctx, jobs, true)
		if err != nil {
			return nil, err
		}
		landed := false
		defer func() { seq, clock = l.release(jobs, landed) }()
		if len(rest) > 0 {
			err = l.store.Update(ctx, func(tx store.Tx) error {
				clock := l.realTime()
				if err := l.loadAll(tx, rest, clock); err != nil {
					return err
				}
				if waitFor, refusal = judge(rest); refusal != nil {
					return nil
				}
				for _, j := range rest {
					if err := j.write(tx, l.holder, clock); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		if landed = refusal == nil; landed {
			l.warn(ctx, rest)
		}
		return waitFor, refusal
	})
	return seq, clock, err
}

// noteWindows tells the store of the windows that are new to this ledger.
func (l *Ledger) noteWindows(ctx context.Context, jobs []*job) error {
	l.mu.Lock()
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool {
		window, noted := l.windows[j.budget.ID]
		return noted && window == j.window
	})
	l.mu.Unlock()
	if len(jobs) == 0 {
		return nil
	}
	err := l.store.Update(ctx, func(tx store.Tx) (err error) {
		for _, j := range jobs {
			err = cmp.Or(err, noteWindow(tx, j.budget))
		}
		return err
	})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, j := range jobs {
		l.windows[j.budget.ID] = j.window
	}
	return nil
}

// write stores a loaded job: its refund, the counter's debt, and its charge
// with a new lease if there is room for one.
func (j *job) write(tx store.Tx, holder uint64, clock moment) error {
	r, owed := j.record, j.held.owed
	j.near = false
	j.next = &holding{seq: j.seq, terms: j.terms, last: j.now}
	taken := lease{spend: owed.and(spend{j.now, j.amount}), holder: holder, seq: j.seq, taken: clock}

	quiet := clock < r.quiet && r.quiet <= clock+patience.Microseconds()
	if j.budget != nil && !j.keyed && !quiet && owed.amount.zero() {
		// Concurrent calls arrive a little out of order, so a lease reaches back
		// too, and must fit there, where the window holds the most.
		from, until := j.now-j.grain(), j.now+j.grain()
		if size := j.leaseFor(j.amount, j.cap.minus(r.used(j.terms, from))); size != j.amount {
			taken.spend, taken.open = spend{until, size}, true
			if j.window == 0 {
				from, until = math.MinInt64, math.MaxInt64
			}
			j.next.size, j.next.spare, j.next.from, j.next.until, j.next.taken = size, size.minus(j.amount), from, until, clock
		}
	}
	if taken.amount.zero() && j.refund.zero() && !j.gaveBack {
		return nil
	}
	j.near = j.nears(taken.amount.minus(owed.amount))
	r.refund(spend{j.now, j.refund})
	r.compact(j.terms, j.now)
	if !taken.amount.zero() {
		r.leases = append(r.leases, taken)
	}
	// A debt may have taken the room that other processes' leases stood for.
	if !owed.amount.zero() && j.cap.less(r.used(j.terms, j.now)) {
		if _, err := r.ask(tx, j.c.key, holder, clock); err != nil {
			return err
		}
	}
	return j.c.save(tx, r, j.terms, clock)
}
