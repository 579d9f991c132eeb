package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

const (
	flushDelay = 500 * time.Millisecond
	flushBatch = 1000 // sessions in a transaction, so that other writers get their turn
)

// counts is the stored form of what Finish notes. Processes add their calls
// together; the loop guard's state is that of the last to write.
type counts struct {
	Calls map[string]int `json:"calls,omitempty"`
	Loop  []byte         `json:"loop"`
	// The last write and what it added, so that one that only seemed to fail counts once.
	Batch uint64         `json:"batch"`
	Added map[string]int `json:"added,omitempty"`
}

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
	select {
	case m.wake <- struct{}{}:
	default:
	}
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
	total   map[string]int // with other processes' calls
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
		t.end(failure == nil)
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
		t = &tally{session: s, calls: maps.Clone(s.calls)}
		t.loop, _ = s.loop.MarshalBinary() // never fails
		s.unsaved = false
		if s.batch == 0 {
			s.batch = rand.Uint64() | 1
		}
	}
	return t, s.owing
}

func (t *tally) write(tx store.Tx) error {
	s := t.session
	var old counts
	found, err := get(tx, countsPrefix+s.id, &old)
	if err != nil {
		return err
	}
	if !found {
		old.Calls = s.saved
	}
	if old.Batch != s.batch {
		old.Added = nil
	}
	added := minus(t.calls, s.saved)
	t.total = plus(old.Calls, minus(added, old.Added))
	return put(tx, countsPrefix+s.id, counts{t.total, t.loop, s.batch, added}, dataTTL)
}

func (t *tally) end(stored bool) {
	s := t.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !stored {
		s.unsaved = true
		s.enqueue()
		return
	}
	if !maps.Equal(t.total, t.calls) {
		s.calls = plus(t.total, minus(s.calls, t.calls))
	}
	s.saved, s.batch = t.total, 0
}

// readCounts loads a session that nobody is using yet.
func (s *Session) readCounts(r store.Reader) error {
	var c counts
	if found, err := get(r, countsPrefix+s.id, &c); !found {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls, s.saved = maps.Clone(c.Calls), c.Calls
	return s.loop.UnmarshalBinary(c.Loop)
}

func plus(a, b map[string]int) map[string]int {
	sum := cloneMap(a)
	for tool, n := range b {
		sum[tool] += n
	}
	return sum
}

// minus returns the calls that a has and b has not.
func minus(a, b map[string]int) map[string]int {
	more := map[string]int{}
	for tool, n := range a {
		if n > b[tool] {
			more[tool] = n - b[tool]
		}
	}
	return more
}
