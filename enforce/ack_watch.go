package enforce

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/store"
)

// sweepPause is the least time between two looks at all that is due.
const sweepPause = 200 * time.Millisecond

// watchAcks raises the alert for each report that is overdue, whichever process bound it.
func (g *Gate) watchAcks() {
	if g.log.Log == nil || g.attached {
		return
	}
	changed := make(chan struct{}, 1)
	unwatch := g.store.Watch(dueKeys, func(string) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for {
			next, err := g.sweep(ctx)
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
	})
	g.closers = append(g.closers, func() error {
		unwatch()
		cancel()
		watcher.Wait()
		return nil
	})
}

// sweep concludes what is overdue, and returns how long it is until more may be.
func (g *Gate) sweep(ctx context.Context) (next time.Duration, err error) {
	concluded := map[audit.ID]bool{} // by another process
	g.outside.Range(func(id, _ any) bool {
		concluded[id.(audit.ID)] = true
		return true
	})
	var overdue []audit.ID
	next, counts := longestWait, map[string]int{}
	err = g.store.View(ctx, func(r store.Reader) error {
		return r.Scan(dueKeys, func(key string, value []byte) error {
			var id audit.ID
			due, enforcer, err := readDue(value)
			err = errors.Join(err, id.UnmarshalText([]byte(strings.TrimPrefix(key, dueKeys))))
			counts[enforcer]++
			if delete(concluded, id); due.Sub(g.store.Now()) > 0 {
				next = min(next, due.Sub(g.store.Now()))
			} else {
				overdue = append(overdue, id)
			}
			return err
		})
	})
	if err != nil {
		return 0, err
	}
	g.owed.set(counts)
	for id := range concluded {
		g.outside.Delete(id)
	}
	for _, id := range overdue {
		if ctx.Err() != nil {
			break
		}
		err = errors.Join(err, g.giveUp(ctx, id))
	}
	return next, err
}

// giveUp first pushes the time back, so that of several gates one raises the
// alert, and another does if that one dies.
func (g *Gate) giveUp(ctx context.Context, id audit.ID) error {
	var b *bound
	err := g.store.Update(ctx, func(tx store.Tx) error {
		b = nil
		value, err := tx.Get(dueKeys + id.String())
		if value == nil || err != nil {
			return err
		}
		due, enforcer, err := readDue(value)
		if err != nil || due.Sub(g.store.Now()) > 0 {
			return err
		}
		if b, err = loadBound(tx, id); err != nil {
			return err
		}
		return tx.Put(dueKeys+id.String(), dueRecord(g.store.Now().Add(10*time.Second), enforcer), 0)
	})
	if b == nil || err != nil {
		return err
	}
	missing := b.Acknowledgement
	missing.Problem, missing.Late = evidence.NoReport, true
	return g.conclude(ctx, b, evidence.KindOverdue, &missing, b.Agent, &report{outcome: outcome{abandoned: true, unknown: true}})
}
