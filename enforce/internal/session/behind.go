package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/store"
)

const (
	flushDelay = 500 * time.Millisecond
	flushBatch = 1000 // sessions in a transaction, so that other writers get their turn
)

// enqueue has the manager flush s soon. The caller holds s.mu.
func (s *Session) enqueue() {
	if s.queued || s.ephemeral() {
		return
	}
	s.queued = true
	m := s.manager
	m.mu.Lock()
	m.dirty = append(m.dirty, s)
	m.mu.Unlock()
	m.wake.Ring()
}

func (s *Session) retryLater() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.behind() {
		s.enqueue()
	}
}

// work writes behind, and renews open sessions. Whatever fails stays due, and
// is tried again; Close reports what still fails then.
func (m *Manager) work(ctx context.Context) {
	renew := time.NewTicker(time.Hour)
	defer renew.Stop()
	var flush <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
			if flush == nil {
				flush = time.After(flushDelay)
			}
		case <-flush:
			flush = nil
			_ = m.flushDirty(ctx)
		case <-renew.C:
			for _, s := range m.sessions() {
				_ = s.commit(ctx, change{})
			}
		}
	}
}

func (m *Manager) flushDirty(ctx context.Context) (err error) {
	m.mu.Lock()
	dirty := m.dirty
	m.dirty = nil
	m.mu.Unlock()
	for _, s := range dirty {
		s.mu.Lock()
		s.queued = false
		s.mu.Unlock()
	}
	for batch := range slices.Chunk(dirty, flushBatch) {
		err = errors.Join(err, m.flush(ctx, batch))
		for _, s := range batch {
			m.forget(s, 0)
		}
	}
	return err
}

// A tally is one session's part in a flush.
type tally struct {
	session *Session
	calls   map[string]int // when the flush began
	loop    []byte
	active  int64
	total   map[string]int // with other processes' calls
	sum     uint64         // of what was written
	damaged error          // it must not keep back the other sessions
}

// flush stores what the sessions have behind: the counts of all in one commit.
func (m *Manager) flush(ctx context.Context, sessions []*Session) (err error) {
	var tallies []*tally
	for _, s := range sessions {
		s.flushing.Lock()
		defer s.flushing.Unlock()
		t, owing := s.beginFlush()
		if t != nil {
			tallies = append(tallies, t)
		}
		if owing {
			err = errors.Join(err, s.commit(ctx, change{}))
		}
	}
	if len(tallies) == 0 {
		return err
	}
	failure := m.store.Update(ctx, func(tx store.Tx) error {
		for _, t := range tallies {
			if err := t.write(tx); err != nil {
				return err
			}
		}
		return nil
	})
	for _, t := range tallies {
		t.end(failure == nil && t.damaged == nil)
		err = errors.Join(err, t.damaged)
	}
	if failure != nil {
		err = errors.Join(err, fmt.Errorf("session: storing counts: %w", failure))
	}
	return err
}

func (s *Session) beginFlush() (t *tally, owing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsaved {
		t = &tally{session: s, calls: maps.Clone(s.calls), active: s.active}
		t.loop, _ = s.loop.MarshalBinary() // never fails
		s.unsaved = false
		s.othersCounts.Add(-1) // the store will tell of this write too
		if s.batch == 0 {
			s.batch = rand.Uint64() | 1
		}
	}
	return t, s.owing
}

func (t *tally) write(tx store.Tx) error {
	s := t.session
	data, err := tx.Get(countsPrefix + s.id)
	if t.damaged = nil; errors.Is(err, store.ErrDamaged) {
		t.damaged = err
		return nil
	} else if err != nil {
		return err
	}
	t.total = t.calls
	if data != nil && xxhash.Sum64(data) != s.savedSum { // it is not this process's last confirmed write
		var old counts
		if t.damaged = decode(data, &old); t.damaged != nil {
			return nil
		}
		t.total = plus(old.before(s.batch), minus(t.calls, s.saved))
	}
	data = t.encode()
	t.sum = xxhash.Sum64(data)
	return tx.Put(countsPrefix+s.id, data, dataTTL)
}

func (t *tally) end(stored bool) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !stored {
		s.unsaved = true
		s.othersCounts.Add(1)
		s.enqueue()
		return
	}
	if !maps.Equal(t.total, t.calls) {
		s.calls = plus(t.total, minus(s.calls, t.calls))
	}
	s.saved, s.savedSum, s.batch = t.total, t.sum, 0
}

// refreshCounts takes in what other processes have counted.
func (s *Session) refreshCounts(ctx context.Context) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	writes := s.othersCounts.Load()
	if writes <= 0 {
		return nil
	}
	if err := s.manager.store.View(ctx, s.readCounts); err != nil {
		return fmt.Errorf("session: reading counts: %w", err)
	}
	s.othersCounts.Add(-writes)
	return nil
}

// readCounts puts the stored counts beneath those that are still to be written.
// The caller holds s.flushing, or nobody is using s yet.
func (s *Session) readCounts(r store.Reader) error {
	var c counts
	if found, err := get(r, countsPrefix+s.id, &c); !found {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	saved := c.before(s.batch)
	s.calls, s.saved, s.savedSum = plus(saved, minus(s.calls, s.saved)), saved, 0
	if s.unsaved {
		return nil
	}
	s.active = c.Active
	return s.loop.UnmarshalBinary(c.Loop)
}
