package budget

import (
	"context"
	"slices"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A job is the work on one counter that needs more than its lease.
type job struct {
	c *counter
	terms
	now moment

	budget       *verdict.Budget // nil in a flush
	slots        []*slot
	keyed        bool
	amount, need units
	refund       units

	// Set by claim.
	pinned bool // the lease has paid, so the store is not needed
	held   holding
	stale  bool
	seq    uint64

	// Set by load.
	record        *record
	gaveBack      bool
	used, awaited units

	near bool     // the write takes the counter near its cap
	next *holding // what the counter holds once the transaction has landed; nil if it was only read
}

// jobsFor returns one job for each distinct counter. The caller holds the lock.
func jobsFor(holds []hold, now moment) (jobs []*job) {
	byKey := map[string]*job{}
	for _, h := range holds {
		for i := range h.slots {
			s := &h.slots[i]
			j := byKey[s.c.key]
			if j == nil {
				j = &job{c: s.c, terms: s.terms, now: now, budget: h.budget, keyed: h.keyed}
				byKey[s.c.key], jobs = j, append(jobs, j)
			}
			j.slots, j.cap = append(j.slots, s), j.cap.atMost(s.cap)
			j.need = j.need.atLeast(j.amount.plus(h.need()))
			j.amount = j.amount.plus(h.amount)
		}
	}
	return jobs
}

// claim waits until the jobs have their counters to themselves, and returns
// the ones that need the store. With pin, a lease that suffices pays at once and
// stays in use, so that a new session does not hold up a whole fleet.
//
// All counters are claimed in one step, and pins are only ever waited for by
// later claims, so there is no deadlock. Unless it fails, call release.
func (l *Ledger) claim(ctx context.Context, jobs []*job, pin bool) (rest []*job, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sleep := func(c *counter) error {
		changed := c.wait()
		l.mu.Unlock()
		defer l.mu.Lock()
		select {
		case <-changed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for {
		i := slices.IndexFunc(jobs, func(j *job) bool { c := l.counters[j.c.key]; return c != nil && c.busy })
		if i < 0 {
			break
		}
		if err := sleep(l.counters[jobs[i].c.key]); err != nil {
			return nil, err
		}
	}
	if l.closed && jobs[0].budget != nil {
		return nil, errClosed
	}
	for _, j := range jobs {
		c := l.live(j.c)
		for _, s := range j.slots {
			s.c = c
		}
		j.c, j.next, j.record, j.stale = c, nil, nil, false
		if j.pinned = pin && c.covers(&j.terms, j.now, j.need); j.pinned {
			c.take(j.now, j.amount)
			c.pins++
		} else {
			c.busy, rest = true, append(rest, j)
		}
	}
	for _, j := range rest {
		for j.c.pins > 0 {
			if err := sleep(j.c); err != nil {
				l.releaseLocked(jobs, false)
				return nil, err
			}
		}
	}
	l.seq++
	l.clock = l.realTime()
	for _, j := range rest {
		j.held, j.stale, j.seq = j.c.holding, j.c.stale, l.seq
		j.c.stale, j.c.written = false, false
	}
	return rest, nil
}

// release ends a claim. Unless landed is set, what the jobs paid from leases is
// undone, and what they wrote may or may not be in the store. It returns the
// ledger's seq and clock at that instant.
func (l *Ledger) release(jobs []*job, landed bool) (uint64, moment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.releaseLocked(jobs, landed)
	return l.seq, l.clock
}

func (l *Ledger) releaseLocked(jobs []*job, landed bool) {
	for _, j := range jobs {
		switch c := j.c; {
		case j.pinned:
			if c.pins--; !landed {
				c.spare = c.spare.plus(j.amount)
			}
		case j.next == nil:
			c.busy, c.stale = false, c.stale || j.stale
			if j.record != nil && j.budget != nil && !j.keyed && !c.written && !l.closed && c.size.zero() {
				c.seen = glimpse{j.terms, j.now, j.cap.minus(j.used)}
			}
		case landed:
			if j.next.owed = (spend{c.owed.at, c.owed.amount.minus(j.held.owed.amount)}); !j.next.owed.amount.zero() {
				j.next.terms = c.terms
			}
			c.holding, c.busy, c.used, c.seen = *j.next, false, true, glimpse{}
		default:
			c.busy, c.stale, c.terms, c.last = false, true, j.terms, max(c.last, j.now)
		}
		j.c.signal()
		l.dropIfEmpty(j.c)
	}
}

// load reads the job's record, as it is once this process's lease is back.
func (j *job) load(from store.Reader, holder uint64, clock moment) error {
	j.record, j.next = nil, nil
	r, err := loadRecord(from, j.c.key)
	if err != nil {
		return err
	}
	j.record, j.gaveBack = r, j.held.giveBack(r, holder)
	r.settleLeases(clock)
	j.used = r.used(j.terms, j.now).plus(j.held.owed.amount)
	j.awaited = r.awaited(j.terms, j.now, clock)
	return nil
}
