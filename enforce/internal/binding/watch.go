package binding

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/store"
)

// sweepPause is the least time between two looks at all that is due.
const sweepPause = 200 * time.Millisecond

// Watch calls overdue for each report that has not come in time, whichever
// process bound it, until ctx ends. overdue must conclude the decision.
func (b *Book[C]) Watch(ctx context.Context, overdue func(context.Context, *Record) error) {
	changed := bell.New()
	defer b.store.Watch(dueKeys, func(string) { changed.Ring() })()
	for {
		late, next, err := b.sweep(ctx)
		for _, id := range late {
			if ctx.Err() != nil {
				return
			}
			r, failure := b.claim(ctx, id)
			if r != nil && failure == nil {
				failure = overdue(ctx, r)
			}
			err = cmp.Or(err, failure)
		}
		if err != nil {
			next = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepPause):
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(next - sweepPause):
		}
	}
}

// sweep returns what is overdue, and how long it is until more may be.
func (b *Book[C]) sweep(ctx context.Context) (late []audit.ID, next time.Duration, err error) {
	b.mu.Lock()
	concluded := maps.Clone(b.calls) // by another process, unless the scan finds them
	b.mu.Unlock()
	next, owed := LongestWait, map[string]int{}
	err = b.store.View(ctx, func(r store.Reader) error {
		return r.Scan(dueKeys, func(key string, value []byte) error {
			var id audit.ID
			due, enforcer, err := readDue(value)
			err = errors.Join(err, id.UnmarshalText([]byte(strings.TrimPrefix(key, dueKeys))))
			owed[enforcer]++
			delete(concluded, id)
			if left := due.Sub(b.store.Now()); left > 0 {
				next = min(next, left)
			} else {
				late = append(late, id)
			}
			return err
		})
	})
	if err != nil {
		return nil, 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owed = owed
	for id := range concluded {
		delete(b.calls, id)
	}
	return late, next, nil
}

// claim pushes an overdue decision's time back, so that of several gates one
// raises the alert, and another does if that one dies. It returns nil to the others.
func (b *Book[C]) claim(ctx context.Context, id audit.ID) (r *Record, err error) {
	err = b.store.Update(ctx, func(tx store.Tx) error {
		r = nil
		value, err := tx.Get(dueKeys + id.String())
		if value == nil || err != nil {
			return err
		}
		due, enforcer, err := readDue(value)
		if err != nil || due.After(b.store.Now()) {
			return err
		}
		if r, err = load(tx, id); err != nil {
			return err
		}
		return putDue(tx, id, b.store.Now().Add(10*time.Second), enforcer)
	})
	return r, err
}
