package budget

import (
	"context"
	"time"

	"github.com/stilegate/stilegate/store"
)

// persist repeats try for as long as it waits for leases, which it asks for.
func (l *Ledger) persist(ctx context.Context, try func() (waitFor []*job, err error)) error {
	// A holder's time is up after patience, unless the store's clock is set back.
	deadline := time.Now().Add(2 * patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 32*time.Millisecond) {
		waitFor, err := try()
		if len(waitFor) == 0 || time.Now().After(deadline) {
			return err
		}
		if err := l.recall(ctx, waitFor); err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// recall asks for the leases on the jobs' counters, and for a job that has a
// charge waiting, stops new ones from taking their place.
func (l *Ledger) recall(ctx context.Context, jobs []*job) error {
	return l.store.Update(ctx, func(tx store.Tx) error {
		clock := l.realTime()
		for _, j := range jobs {
			r, err := loadRecord(tx, j.c.key)
			if err != nil {
				return err
			}
			// A ledger knows what it has spent of its own lease.
			asked, err := r.ask(tx, j.c.key, l.holder, clock)
			if asked && err == nil {
				if j.slots != nil {
					r.quiet = clock + patience.Microseconds()
				}
				err = j.c.save(tx, r, j.terms, clock)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// ask tells the holders of leases, but for one, to give them back.
func (r *record) ask(tx store.Tx, key string, but uint64, clock moment) (asked bool, err error) {
	for i := range r.leases {
		if l := &r.leases[i]; l.open && l.asked == 0 && l.holder != but {
			l.asked, asked = clock, true
			if err := tx.Put(recallPrefixOf(l.holder)+key, nil, time.Minute); err != nil {
				return false, err
			}
		}
	}
	return asked, nil
}
