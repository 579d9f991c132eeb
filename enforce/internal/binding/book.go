// Package binding keeps the decisions that enforcers outside the gate have yet to
// acknowledge, and notices those that are overdue.
package binding

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/store"
)

const (
	// LongestWait is how far off a report may be due, and how long after that it is still taken.
	LongestWait = 7 * 24 * time.Hour
	// maxOwed is how many reports one enforcer may owe.
	maxOwed = 10_000
)

// A Book holds the bound decisions of every process on a store. With those that
// this process bound it keeps a C, the call in flight. It is safe for concurrent use.
type Book[C any] struct {
	store store.Store

	mu    sync.Mutex
	calls map[audit.ID]*C
	// owed counts the reports that are due, by enforcer. Each sweep counts anew,
	// and so takes in those of other processes.
	owed map[string]int
}

// NewBook returns the book in a store.
func NewBook[C any](st store.Store) *Book[C] {
	return &Book[C]{store: st, calls: map[audit.ID]*C{}, owed: map[string]int{}}
}

// Full reports whether an enforcer owes as many reports as it may.
func (b *Book[C]) Full(enforcer string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.owed[enforcer] >= maxOwed
}

// Add stores that a report is due.
func (b *Book[C]) Add(ctx context.Context, r *Record) error {
	err := b.store.Update(ctx, func(tx store.Tx) error {
		return errors.Join(r.save(tx, 0), putDue(tx, r.Decision, r.Due, r.Enforcer))
	})
	if err == nil {
		b.count(r.Enforcer, 1)
	}
	return err
}

func (b *Book[C]) count(enforcer string, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.owed[enforcer] += n
}

// Hold keeps the call of a decision that was added, until it is concluded.
func (b *Book[C]) Hold(id audit.ID, call *C) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls[id] = call
}

func (b *Book[C]) take(id audit.ID) *C {
	b.mu.Lock()
	defer b.mu.Unlock()
	call := b.calls[id]
	delete(b.calls, id)
	return call
}

// Get returns a decision's record, or nil.
func (b *Book[C]) Get(ctx context.Context, id audit.ID) (r *Record, err error) {
	err = b.store.View(ctx, func(from store.Reader) error { r, err = load(from, id); return err })
	return r, err
}

// A Conclusion says what a report, or the lack of one, has found.
type Conclusion[C any] struct {
	Open       bool // the decision was neither reported on nor given up
	Unreported bool
	Call       *C // if this process held it
}

// Conclude stores a report, or one without Applied for the lack of it.
func (b *Book[C]) Conclude(ctx context.Context, a *evidence.Acknowledgement) (c Conclusion[C], err error) {
	c.Call = b.take(a.Decision)
	err = b.store.Update(ctx, func(tx store.Tx) error {
		r, err := load(tx, a.Decision)
		if r == nil || err != nil {
			return err
		}
		c.Unreported = r.Applied == nil
		if c.Open = c.Unreported && r.Problem == ""; !c.Open && a.Applied == nil {
			return nil
		}
		if r.Acknowledgement = *a; a.Applied != nil {
			r.Args, r.Facts = nil, nil
		}
		return errors.Join(r.save(tx, max(a.Due.Sub(b.store.Now()), 0)+LongestWait), tx.Delete(dueKeys+a.Decision.String()))
	})
	if err != nil && c.Call != nil {
		b.Hold(a.Decision, c.Call)
	} else if err == nil && c.Open {
		b.count(a.Enforcer, -1)
	}
	return c, err
}
