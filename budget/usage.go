package budget

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A Usage is the state of one counter.
type Usage struct {
	Budget string         `json:"budget"`
	Unit   string         `json:"unit"`
	Per    verdict.Extent `json:"per"`
	// Owner names the session, task, agent or role. It is empty for the fleet.
	Owner string `json:"owner,omitempty"`
	// Share marks the counter of a handoff's share. Owner is then its session.
	Share bool `json:"share,omitempty"`
	// Key is a hash that tells a budget's keys apart. The keys are not stored.
	Key  string         `json:"key,omitempty"`
	Cap  verdict.Amount `json:"cap"`
	Used verdict.Amount `json:"used"`
	// Leased is held by processes that are busy or dead, and may have been spent.
	Leased verdict.Amount `json:"leased"`
	Left   verdict.Amount `json:"left"`
	// More is when the window frees more, and is zero if it never will.
	More time.Time `json:"more,omitzero"`
}

// An ExceededError refuses a charge. Its More is when enough will be left for it.
type ExceededError struct {
	Usage
	Asked verdict.Amount `json:"asked"`
}

// Error says which budget refused, how much is left, and when more comes. It
// quotes neither the key nor the amount asked for, which come from arguments.
func (e *ExceededError) Error() string {
	whose := "per " + e.Per.String()
	if e.Share {
		whose = "in the share that was handed over"
	} else if e.Per == verdict.PerFleet {
		whose = "for the fleet"
	}
	if e.Key != "" {
		whose += " and this key"
	}
	more := "No more will come."
	if e.Cap.LessThan(e.Asked) {
		more = "The call asks for more than the whole cap."
	} else if !e.More.IsZero() {
		more = "Enough will be free at " + e.More.Add(time.Second-1).Format(time.RFC3339) + "."
	}
	return fmt.Sprintf("Budget %q has %s of %s left %s, which is not enough. %s",
		e.Budget, e.Left, strings.TrimSpace(e.Cap.String()+" "+e.Unit), whose, more)
}

// usage describes a loaded job, for a charge that wants so much.
func (j *job) usage(want units) Usage {
	r := *j.record
	r.spends = slices.Clone(r.spends)
	r.add(j.held.owed)
	spent, leased := r.tally(j.terms, j.now)
	left := j.cap.minus(spent.plus(leased))
	if want.zero() && !left.zero() {
		want = left.plus(leastUnit)
	}
	key := j.c.key[strings.LastIndexByte(j.c.key, '/')+1:]
	return Usage{
		Budget: j.budget.ID, Unit: j.budget.Unit, Per: j.budget.Per,
		Owner: j.c.owner, Share: j.c.per == perShare, Key: key[:min(len(key), 12)],
		Cap: j.cap.amount(), Used: spent.amount(), Leased: leased.amount(), Left: left.amount(),
		More: r.whenFree(j.terms, j.now, want.atLeast(leastUnit)),
	}
}

func (j *job) refusal() error { return &ExceededError{j.usage(j.need), j.amount.amount()} }

// Usage lists the counters of the budgets, in their order and then by owner. A
// budget on which nothing counts gets one row without an owner. To be exact it
// asks all processes for their leases, and waits up to a second for that.
func (l *Ledger) Usage(ctx context.Context, now time.Time, budgets []*verdict.Budget) ([]Usage, error) {
	if err := l.flushWhere(ctx, func(*counter) bool { return true }); err != nil {
		return nil, err
	}
	var rows []Usage
	start := l.realTime()
	// Leases that are taken from now on are not waited for: a busy fleet always has some.
	pending := func(e lease) bool {
		return e.taken <= start && e.holder != l.holder && e.answerable(l.realTime())
	}
	err := l.persist(ctx, func() (waitFor []*job, err error) {
		rows = nil
		for _, b := range budgets {
			jobs, err := l.scan(ctx, b, now.UnixMicro())
			if err != nil {
				return nil, err
			}
			for _, j := range jobs {
				if rows = append(rows, j.usage(units{})); slices.ContainsFunc(j.record.leases, pending) {
					waitFor = append(waitFor, j)
				}
			}
		}
		return waitFor, nil
	})
	return rows, err
}

// scan returns a loaded job for each counter of b on which anything counts.
func (l *Ledger) scan(ctx context.Context, b *verdict.Budget, now moment) (jobs []*job, err error) {
	err = l.store.View(ctx, func(from store.Reader) (err error) {
		jobs = nil
		for _, per := range []verdict.Extent{b.Per, perShare} {
			err = cmp.Or(err, from.Scan(extentPrefix(b.ID, per), func(key string, value []byte) error {
				r, err := decodeRecord(value)
				if err != nil {
					return err
				}
				r.settleLeases(l.realTime())
				j := &job{c: &counter{key: key, owner: r.owner, per: per}, terms: termsOf(b), now: now, budget: b, record: r}
				if per == perShare {
					j.cap = r.share
				}
				if !r.used(j.terms, now).zero() {
					jobs = append(jobs, j)
				}
				return nil
			}))
		}
		return err
	})
	slices.SortStableFunc(jobs, func(a, b *job) int { return strings.Compare(a.c.owner, b.c.owner) })
	if len(jobs) == 0 {
		jobs = []*job{{c: &counter{}, terms: termsOf(b), budget: b, record: &record{}}}
	}
	return jobs, err
}
