package budget

import (
	"context"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

func validate(charges []verdict.Charge) error {
	for i := range charges {
		if charges[i].Budget == nil || charges[i].Amount.IsNeg() {
			return fmt.Errorf("budget: charge %d has no budget or a negative amount", i)
		}
	}
	return nil
}

// lock readies r for the charges, and unless it fails, returns with the lock held.
func (a *Account) lock(ctx context.Context, now time.Time, charges []verdict.Charge, r *Reservation) error {
	l := a.ledger
	if err := validate(charges); err != nil {
		return err
	}
	if err := l.store.Sync(ctx); err != nil {
		return err
	}
	if len(charges) > len(r.few) {
		r.many = make([]hold, len(charges))
	}
	r.n, r.at = len(charges), now.UnixMicro()
	holds := r.holds()
	l.mu.Lock()
	for i := range charges {
		charge, h := &charges[i], &holds[i]
		h.binding, h.amount, h.metered = a.bind(charge), unitsOf(charge.Amount), charge.Metered
	}
	return nil
}

// Reserve spends all of the charges or none, and overwrites r with what it
// spent. A refusal is an [*ExceededError]. Before it refuses, it may wait up to
// a second for other processes to give leases back.
//
// A [verdict.Budget] is remembered by its address, and must not change.
func (a *Account) Reserve(ctx context.Context, now time.Time, charges []verdict.Charge, r *Reservation) error {
	r.ledger, r.many = nil, nil
	if len(charges) == 0 {
		return nil
	}
	if err := a.lock(ctx, now, charges, r); err != nil {
		return err
	}
	l := a.ledger
	if takeAll(r.holds(), r.at) {
		r.ledger, r.seq, r.clock = l, l.seq, l.clock
		l.mu.Unlock()
		return nil
	}
	jobs := jobsFor(r.holds(), r.at)
	l.mu.Unlock()
	seq, clock, err := l.reserve(ctx, jobs)
	if err == nil {
		r.ledger, r.seq, r.clock = l, seq, clock
	}
	return err
}

// Check returns what Reserve would, and spends nothing.
func (a *Account) Check(ctx context.Context, now time.Time, charges []verdict.Charge) error {
	if len(charges) == 0 {
		return nil
	}
	var r Reservation
	if err := a.lock(ctx, now, charges, &r); err != nil {
		return err
	}
	var jobs []*job
	if !knownToFit(r.holds(), r.at) {
		jobs = jobsFor(r.holds(), r.at)
	}
	a.ledger.mu.Unlock()
	if jobs == nil {
		return nil
	}
	return a.ledger.look(ctx, jobs, func() (waitFor []*job, err error) { return judge(jobs) })
}

// Left returns the most that a charge on this budget and key could ask for. It
// reads the store. Other processes' leases count as spent, unless they hold
// more than is left: then it asks for them, as Reserve does.
func (a *Account) Left(ctx context.Context, now time.Time, charge verdict.Charge) (verdict.Amount, error) {
	var r Reservation
	if err := a.lock(ctx, now, []verdict.Charge{charge}, &r); err != nil {
		return verdict.Amount{}, err
	}
	jobs := jobsFor(r.holds(), r.at)
	a.ledger.mu.Unlock()
	var least units
	err := a.ledger.look(ctx, jobs, func() (waitFor []*job, err error) {
		least = maxCap
		for _, j := range jobs {
			room := j.cap.minus(j.used)
			if least = least.atMost(room); room.less(j.awaited) {
				waitFor = append(waitFor, j)
			}
		}
		return waitFor, nil
	})
	if err != nil {
		return verdict.Amount{}, err
	}
	return least.amount(), nil
}

// Report records usage that is known only afterwards. It may pass a cap, and
// later calls are then refused. It goes on though ctx is cancelled. If the store
// fails, the ledger keeps the usage and stores it later: do not report it again.
func (a *Account) Report(ctx context.Context, now time.Time, charges []verdict.Charge) error {
	l := a.ledger
	if err := validate(charges); err != nil {
		return err
	}
	var jobs []*job
	l.mu.Lock()
	for i := range charges {
		jobs = l.owe(jobs, a.bind(&charges[i]), spend{now.UnixMicro(), unitsOf(charges[i].Amount)})
	}
	l.mu.Unlock()
	return l.flush(ctx, jobs)
}
