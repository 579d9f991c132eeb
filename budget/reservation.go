package budget

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// A Reservation is what one call has spent. It stays spent unless Refund or
// Settle corrects it. The first of those ends it, and they go on though their
// context is cancelled. The zero value holds nothing. It is for one goroutine
// at a time, and only one copy may be ended.
type Reservation struct {
	ledger *Ledger // nil if it holds nothing
	at     moment
	clock  moment // real time
	seq    uint64 // leases up to this one paid for it
	n      int
	few    [4]hold
	many   []hold
}

// A hold is one charge, bound to its counters.
type hold struct {
	*binding
	amount  units
	metered bool
}

// A Use is what a call really used of one unit.
type Use struct {
	Unit   string
	Amount verdict.Amount
}

func (r *Reservation) holds() []hold {
	if r.many != nil {
		return r.many
	}
	return r.few[:r.n]
}

// need is what must be left for the charge to pass.
func (h *hold) need() units {
	if h.metered && h.amount.zero() {
		return leastUnit
	}
	return h.amount
}

// takeAll pays all holds from leases, or none.
func takeAll(holds []hold, now moment) bool {
	for i := range holds {
		need, amount, slots := holds[i].need(), holds[i].amount, holds[i].slots
		for k := range slots {
			if s := &slots[k]; s.c.covers(&s.terms, now, need) {
				s.c.take(now, amount)
				continue
			}
			putBack(slots[:k], amount)
			for _, h := range holds[:i] {
				putBack(h.slots, h.amount)
			}
			return false
		}
	}
	return true
}

func putBack(slots []slot, amount units) {
	for _, s := range slots {
		s.c.spare = s.c.spare.plus(amount)
	}
}

// knownToFit reports whether all holds fit, as far as that shows without the store.
func knownToFit(holds []hold, now moment) bool {
	for i := range holds {
		need := holds[i].need()
		for k := range holds[:i] {
			if holds[k].budget == holds[i].budget {
				need = need.plus(holds[k].amount)
			}
		}
		for k := range holds[i].slots {
			if s := &holds[i].slots[k]; !s.c.covers(&s.terms, now, need) && (s.c.busy || !s.c.seen.shows(&s.terms, now, need)) {
				return false
			}
		}
	}
	return true
}

// Refund gives everything back, for a call that had no effect. After an error,
// some of it may stay spent.
func (r *Reservation) Refund(ctx context.Context) error {
	return r.correct(ctx, r.at, func(int) units { return units{} })
}

// Settle replaces each metered charge by the sum of what was used of its
// budget's unit, in any letter case. Other charges stay. What is above
// the reservation is spent at now, as by [Account.Report].
func (r *Reservation) Settle(ctx context.Context, now time.Time, used ...Use) error {
	if len(used) == 0 {
		r.ledger = nil
		return nil
	}
	for i := range used {
		if used[i].Amount.IsNeg() {
			return errors.New("budget: the amount used is negative")
		}
	}
	holds := r.holds()
	return r.correct(ctx, now.UnixMicro(), func(i int) units {
		h := &holds[i]
		sum, known := units{}, false
		for k := range used {
			if strings.EqualFold(used[k].Unit, h.budget.Unit) {
				sum, known = sum.plus(unitsOf(used[k].Amount)), true
			}
		}
		switch {
		case !known || !h.metered:
			return h.amount
		case slices.ContainsFunc(holds[:i], func(e hold) bool { return e.metered && e.slots[0].c.key == h.slots[0].c.key }):
			return units{} // an earlier charge on the same counters has taken it all
		}
		return sum
	})
}

// correct ends the reservation, with the real amount of each hold.
func (r *Reservation) correct(ctx context.Context, now moment, actual func(i int) units) error {
	l := r.ledger
	if l == nil {
		return nil
	}
	r.ledger = nil
	var jobs []*job
	l.mu.Lock()
	for i, h := range r.holds() {
		if amount := actual(i); h.amount.less(amount) {
			jobs = l.owe(jobs, h.binding, spend{max(now, r.at), amount.minus(h.amount)})
		} else if amount != h.amount {
			jobs = r.repay(l, jobs, h.binding, h.amount.minus(amount))
		}
	}
	l.mu.Unlock()
	return l.flush(ctx, jobs)
}

// repay puts amount back into the leases that paid it, and adds a job for each
// counter that has moved on.
func (r *Reservation) repay(l *Ledger, jobs []*job, b *binding, amount units) []*job {
	for i := range b.slots {
		s := &b.slots[i]
		if c := s.c; c.seq <= r.seq && !c.size.zero() && !c.stale && !c.busy {
			c.spare = c.spare.plus(amount)
			continue
		}
		// A record that may have expired since holds only others' spending.
		life := lifetime(s.c.per, s.window)
		if life == 0 || l.store.Now().Sub(time.UnixMicro(r.clock)) < life-keepSlack/2 {
			jobs = append(jobs, &job{c: s.c, terms: s.terms, now: r.at, refund: amount})
		}
	}
	return jobs
}

// owe spends whether or not there is room, and adds a job for each counter
// whose lease cannot pay.
func (l *Ledger) owe(jobs []*job, b *binding, s spend) []*job {
	if s.amount.zero() {
		return jobs
	}
	for i := range b.slots {
		slot := &b.slots[i]
		if !slot.c.covers(&slot.terms, s.at, s.amount) {
			slot.c = l.live(slot.c)
		}
		c := slot.c
		if c.covers(&slot.terms, s.at, s.amount) {
			c.take(s.at, s.amount)
			continue
		}
		c.owed = c.owed.and(s)
		c.terms, c.stale, c.seen, c.written = slot.terms, true, glimpse{}, true
		jobs = append(jobs, &job{c: c})
	}
	return jobs
}

// and returns both spends as one, at the later moment.
func (s spend) and(t spend) spend {
	if !t.amount.zero() && (s.amount.zero() || t.at > s.at) {
		s.at = t.at
	}
	s.amount = s.amount.plus(t.amount)
	return s
}
