package faulttest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
)

var errInjected = errors.New("injected fault")

// A fault says how the Nth operation fails.
type fault struct {
	log, store, network bool // whose operations count
	lands               bool // it takes effect, and reports failure
	lasts               bool // all later ones fail too, and take no effect
}

// A breaker fails the Nth operation. Its zero value fails none.
type breaker struct {
	fault
	nth int

	mu    sync.Mutex
	count int
	hit   string // the operation that failed
	when  time.Time

	durable atomic.Int64 // how many entries of the log are synced
}

func (b *breaker) pass(counts bool, name string, op func() error) error {
	if !counts {
		return op()
	}
	b.mu.Lock()
	b.count++
	now, after := b.count == b.nth, b.hit != ""
	if now {
		b.hit, b.when = name, time.Now()
	}
	b.mu.Unlock()
	switch {
	case now && b.lands:
		return errors.Join(op(), errInjected)
	case now, after && b.lasts:
		return errInjected
	}
	return op()
}

type brokenStore struct {
	store.Store
	*breaker
}

func (s brokenStore) View(ctx context.Context, fn func(store.Reader) error) error {
	return s.pass(s.store, "View", func() error { return s.Store.View(ctx, fn) })
}

func (s brokenStore) Update(ctx context.Context, fn func(store.Tx) error) error {
	return s.pass(s.store, "Update", func() error { return s.Store.Update(ctx, fn) })
}

func (s brokenStore) CatchUp(ctx context.Context) error {
	return s.pass(s.store, "CatchUp", func() error { return s.Store.CatchUp(ctx) })
}

func (s brokenStore) Sync(ctx context.Context) error {
	return s.pass(s.store, "Sync", func() error { return s.Store.Sync(ctx) })
}

type brokenLog struct {
	audit.Storage
	*breaker
}

func (l brokenLog) Append(ctx context.Context, batch []byte, n int, sync bool) (first int64, err error) {
	err = l.pass(l.log, "Append", func() error {
		first, err = l.Storage.Append(ctx, batch, n, sync)
		return err
	})
	if err == nil && sync {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.durable.Store(max(l.durable.Load(), first+int64(n)))
	}
	return first, err
}

func (l brokenLog) Update(ctx context.Context, fn func(audit.Tx) error) error {
	return l.pass(l.log, "Lock", func() error {
		return l.Storage.Update(ctx, func(tx audit.Tx) error { return fn(brokenTx{tx, l.breaker}) })
	})
}

type brokenTx struct {
	audit.Tx
	*breaker
}

func (tx brokenTx) Put(name string, data []byte) error {
	return tx.pass(tx.log, "Put "+name, func() error { return tx.Tx.Put(name, data) })
}

func (tx brokenTx) Commit(name string, data []byte) error {
	return tx.pass(tx.log, "Commit "+name, func() error { return tx.Tx.Commit(name, data) })
}

func (tx brokenTx) RemoveAll(name string) error {
	return tx.pass(tx.log, "RemoveAll "+name, func() error { return tx.Tx.RemoveAll(name) })
}

func (tx brokenTx) Trim(end int64) error {
	return tx.pass(tx.log, "Trim", func() error { return tx.Tx.Trim(end) })
}
