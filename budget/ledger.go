// Package budget keeps what agents spend within caps, and notices loops.
//
// A [Ledger] keeps counters in a store, and an [Account] spends on them for one
// session. However many goroutines and processes share the store, reservations
// never pass a cap, over any interval of a window's length.
//
// Far from a cap, a process spends from a lease: at most 1% of the cap, which
// the store counts as spent until the rest is given back. A process that dies
// forfeits that rest, and nothing else can go wrong.
//
// Calls take the time as an argument, so that recorded ones can be replayed.
// For a live call pass the store's Now, so that machines whose clocks disagree
// share one window. Leases and expiry run on that clock too.
package budget

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

const (
	// idleAfter is longer than a model usually thinks between two calls.
	idleAfter    = 10 * time.Second
	maxLeaseAge  = 10 * time.Minute
	forfeitAfter = time.Hour
	renewEvery   = 24 * time.Hour
)

// patience is how long a lease's holder has to answer before it is taken for dead.
const patience = time.Second

var errClosed = errors.New("budget: the ledger is closed")

// A Ledger is one process's view of the spending in a store. It is safe for
// use by many goroutines.
type Ledger struct {
	// Near, if it is set before first use, is told when spending or a lease takes
	// a budget past [NearPercent] of its cap, with the spender's context. Budgets
	// with a key, and shares, are left out. It must not use the ledger.
	Near func(ctx context.Context, b *verdict.Budget, owner string)

	store   store.Store
	hashKey [32]byte
	holder  uint64 // names this ledger in leases
	recalls string // the prefix of requests to it

	unwatch    func()
	stop       context.CancelFunc
	wake       chan struct{}
	background sync.WaitGroup

	// mu guards what follows and all accounts and counters. It is never held
	// while the store is used. One lock keeps a counter's cost to a few
	// nanoseconds, and a fleet's counter would be shared in any case.
	mu       sync.Mutex
	counters map[string]*counter   // those with any state
	urgent   map[*counter]struct{} // whose leases are wanted back
	accounts map[*Account]struct{} // open ones, whose counters must not expire
	windows  map[string]moment     // by budget, as noted in the store
	seq      uint64                // of the latest attempt to write
	clock    moment                // a recent real time
	closed   bool
}

// Open returns a ledger on s. Names and keys appear in the store's keys only as
// hashes under hashKey, which all processes must share. Close it before s.
func Open(s store.Store, hashKey [32]byte) *Ledger {
	ctx, stop := context.WithCancel(context.Background())
	l := &Ledger{
		store: s, hashKey: hashKey, holder: rand.Uint64(),
		stop: stop, wake: make(chan struct{}, 1),
		counters: map[string]*counter{}, urgent: map[*counter]struct{}{},
		accounts: map[*Account]struct{}{}, windows: map[string]moment{},
		clock: s.Now().UnixMicro(),
	}
	l.recalls = recallPrefixOf(l.holder)
	l.unwatch = s.Watch(rootPrefix, l.changed)
	l.background.Go(func() { l.tend(ctx) })
	return l
}

// Close gives back all leases.
func (l *Ledger) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.stop()
	l.background.Wait()
	l.unwatch()
	return l.flushWhere(context.Background(), func(c *counter) bool {
		c.stale, c.seen = true, glimpse{}
		return true
	})
}

// realTime is the same for all who share the store.
func (l *Ledger) realTime() moment { return l.store.Now().UnixMicro() }

// changed is told of each write to the store.
func (l *Ledger) changed(key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key == "" {
		for _, c := range l.counters {
			l.wantBack(c)
		}
		return
	}
	key, recalled := strings.CutPrefix(key, l.recalls)
	if c := l.counters[key]; c != nil && recalled {
		l.wantBack(c)
	} else if c != nil {
		c.seen, c.written = glimpse{}, true
	}
}

func (l *Ledger) wantBack(c *counter) {
	c.stale, c.seen, c.written = true, glimpse{}, true
	l.urgent[c] = struct{}{}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// tend gives leases back. What fails is tried again at the next tick, and
// until then counts as spent.
func (l *Ledger) tend(ctx context.Context) {
	idle, renew := time.NewTicker(idleAfter), time.NewTicker(renewEvery)
	defer idle.Stop()
	defer renew.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
			var jobs []*job
			l.mu.Lock()
			for c := range l.urgent {
				jobs = append(jobs, &job{c: c})
			}
			clear(l.urgent)
			l.mu.Unlock()
			_ = l.flush(ctx, jobs)
		case <-idle.C:
			_ = l.tick(ctx, l.store.Now())
		case <-renew.C:
			_ = l.renew(ctx)
		}
	}
}

// tick flushes the counters that were not used since the last tick, or whose
// leases are stale or old.
func (l *Ledger) tick(ctx context.Context, now time.Time) error {
	return l.flushWhere(ctx, func(c *counter) bool {
		l.clock = now.UnixMicro()
		used := c.used
		c.used, c.seen = false, glimpse{}
		return !used || c.stale || l.clock-c.taken > maxLeaseAge.Microseconds()
	})
}

// flushWhere flushes the counters that pick, which runs under the lock, selects.
func (l *Ledger) flushWhere(ctx context.Context, pick func(*counter) bool) error {
	var jobs []*job
	l.mu.Lock()
	for _, c := range l.counters {
		if pick(c) {
			jobs = append(jobs, &job{c: c})
		}
	}
	l.mu.Unlock()
	return l.flush(ctx, jobs)
}

// renew keeps the counters of open sessions from expiring.
func (l *Ledger) renew(ctx context.Context) error {
	prefixes := map[string]struct{}{}
	l.mu.Lock()
	for a := range l.accounts {
		for _, b := range a.bindings {
			for _, s := range b.slots {
				if s.window == 0 && lifetime(s.c.per, 0) > 0 {
					prefixes[s.c.key] = struct{}{}
				}
			}
		}
	}
	l.mu.Unlock()
	return l.store.Update(ctx, func(tx store.Tx) error {
		for prefix := range prefixes {
			if err := tx.Expire(prefix, retention+renewEvery); err != nil {
				return err
			}
		}
		return nil
	})
}
