// Package freeze keeps each process's view of who is frozen, and stops their
// calls in flight.
package freeze

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

const keys = "freeze/1/"

type target struct {
	extent verdict.Extent
	name   string
}

// A Board is a process's view of the freezes in a store.
type Board struct {
	store   store.Store
	hashKey [32]byte
	cause   func(*verdict.Frozen) error

	// The view is current while loaded has caught up with changes.
	view            atomic.Pointer[map[target]*verdict.Frozen]
	changes, loaded atomic.Uint64
	loading         sync.Mutex
	unsaved         map[target]*verdict.Frozen // under loading

	flying  sync.Mutex
	flights map[*Flight]struct{}

	wake     bell.Bell
	close    func()
	grounded atomic.Pointer[error] // why all flights end
}

// Open returns the board of s. A freeze ends calls in flight with the error that cause makes of it.
func Open(s store.Store, hashKey [32]byte, cause func(*verdict.Frozen) error) *Board {
	b := &Board{
		store: s, hashKey: hashKey, cause: cause,
		unsaved: map[target]*verdict.Frozen{}, flights: map[*Flight]struct{}{}, wake: bell.New(),
	}
	b.view.Store(&map[target]*verdict.Frozen{})
	b.changes.Store(1)
	unwatch := s.Watch(keys, func(string) { b.changed() })
	ctx, cancel := context.WithCancel(context.Background())
	var follower sync.WaitGroup
	// The view stays current while no call asks for it, for the sake of those in flight.
	follower.Go(func() { b.wake.Serve(ctx, 50*time.Millisecond, b.refresh) })
	b.close = func() {
		unwatch()
		cancel()
		follower.Wait()
	}
	return b
}

// GroundAll ends the calls in flight, and each later one, with this cause.
func (b *Board) GroundAll(cause error) {
	b.grounded.Store(&cause)
	b.ground()
}

// Close stops following the store, and tries a last time to store what it lacks.
func (b *Board) Close() error {
	b.close()
	b.loading.Lock()
	defer b.loading.Unlock()
	return b.saveUnsaved(context.Background())
}

func (b *Board) changed() {
	b.changes.Add(1)
	b.wake.Ring()
}

// Covering returns a freeze that covers a session or one of its ancestors, or
// nil. With nothing frozen and nothing new, it costs three loads.
func (b *Board) Covering(ctx context.Context, lineage []budget.Owner) (*verdict.Frozen, error) {
	if b.loaded.Load() != b.changes.Load() {
		if err := b.refresh(ctx); err != nil {
			return nil, err
		}
	}
	return b.covering(lineage), nil
}

func (b *Board) covering(lineage []budget.Owner) *verdict.Frozen {
	view := *b.view.Load()
	if len(view) == 0 {
		return nil
	}
	for i := range lineage {
		for _, extent := range []verdict.Extent{verdict.PerFleet, verdict.PerRole, verdict.PerAgent, verdict.PerTask, verdict.PerSession} {
			if f := view[target{extent, NameOf(&lineage[i], extent)}]; f != nil {
				return f
			}
		}
	}
	return nil
}

// NameOf returns the name by which a freeze of that extent covers o.
func NameOf(o *budget.Owner, extent verdict.Extent) string {
	switch extent {
	case verdict.PerSession:
		return o.Session
	case verdict.PerTask:
		return o.Task
	case verdict.PerAgent:
		return o.Agent
	case verdict.PerRole:
		return o.Role
	}
	return ""
}

// refresh stores the freezes that only this process knows of, and reads all again.
func (b *Board) refresh(ctx context.Context) error {
	b.loading.Lock()
	defer b.loading.Unlock()
	changes := b.changes.Load()
	if b.loaded.Load() == changes {
		return nil
	}
	if err := b.saveUnsaved(ctx); err != nil {
		return err
	}
	view := map[target]*verdict.Frozen{}
	err := b.store.View(ctx, func(r store.Reader) error {
		return r.Scan(keys, func(_ string, value []byte) error {
			f := new(verdict.Frozen)
			err := json.Unmarshal(value, f)
			view[target{f.Extent, f.Name}] = f
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("reading freezes: %w", err)
	}
	b.show(view)
	b.loaded.Store(changes)
	return nil
}

func (b *Board) show(view map[target]*verdict.Frozen) {
	b.view.Store(&view)
	b.ground()
}

func (b *Board) saveUnsaved(ctx context.Context) error {
	if len(b.unsaved) == 0 {
		return nil
	}
	err := b.store.Update(ctx, func(tx store.Tx) error {
		for t, f := range b.unsaved {
			value, err := json.Marshal(f)
			if err == nil {
				err = tx.Put(b.key(t), value, 0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing a freeze: %w", err)
	}
	clear(b.unsaved)
	return nil
}

func (b *Board) key(t target) string {
	mac := hmac.New(sha256.New, b.hashKey[:])
	mac.Write([]byte(t.name))
	return fmt.Sprintf("%s%s/%x", keys, t.extent, mac.Sum(nil)[:16])
}

// Add freezes. If the store fails, the freeze holds in this process, which
// lets nothing through until it has been stored.
func (b *Board) Add(ctx context.Context, f *verdict.Frozen) error {
	t := target{f.Extent, f.Name}
	b.loading.Lock()
	b.unsaved[t] = f
	view := maps.Clone(*b.view.Load())
	view[t] = f
	b.show(view)
	b.changed()
	b.loading.Unlock()
	return b.refresh(context.WithoutCancel(ctx))
}

// List returns the freezes in force, oldest first.
func (b *Board) List(ctx context.Context) ([]verdict.Frozen, error) {
	if err := errors.Join(b.store.CatchUp(ctx), b.refresh(ctx)); err != nil {
		return nil, err
	}
	all := []verdict.Frozen{}
	for _, f := range *b.view.Load() {
		all = append(all, *f)
	}
	slices.SortFunc(all, func(x, y verdict.Frozen) int { return x.Time.Compare(y.Time) })
	return all, nil
}

// Lift removes that very freeze: a newer one of the same target stays.
func (b *Board) Lift(ctx context.Context, f *verdict.Frozen) error {
	key := b.key(target{f.Extent, f.Name})
	return b.store.Update(ctx, func(tx store.Tx) error {
		value, err := tx.Get(key)
		if value == nil || err != nil {
			return err
		}
		var stored verdict.Frozen
		if err := json.Unmarshal(value, &stored); err != nil {
			return err
		}
		if !stored.Time.Equal(f.Time) {
			return errors.New("it was frozen again in the meantime")
		}
		return tx.Delete(key)
	})
}
