package session

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// A Session is one conversation's memory. It is safe for concurrent use.
type Session struct {
	// What every call uses comes first, and so shares a few cache lines.
	view         atomic.Pointer[state] // what calls see: stored, and then pending
	notices      atomic.Uint64         // of changes to the head
	heeded       atomic.Uint64         // notices before the head was last read
	readers      atomic.Int32          // between Fill and Done
	othersCounts atomic.Int32          // writes of the counts by others, not yet read
	unwatched    atomic.Bool           // closed, though a call may still be ending
	passedOn     atomic.Uint64         // the readAt of the last state that was handed back

	// mu is never held while the store is in use.
	mu      sync.Mutex
	queued  bool           // in manager.dirty
	unsaved bool           // calls or loop
	owing   bool           // pending is not empty
	seen    map[string]any // the view's, with an empty map for each other name asked for
	calls   map[string]int
	loop    budget.Loop
	active  int64 // when the last call finished, in Unix seconds; 0 if that is not known

	manager *Manager
	id      string        // in the store's keys; empty if the session is ephemeral
	opens   int           // guarded by manager.mu
	jobs    []*job        // likewise
	began   atomic.Uint64 // the moment of the latest job

	writing sync.Mutex
	loaded  bool
	stored  revision
	pending []change // that the store has not confirmed
	export  export   // the latest

	flushing sync.Mutex
	saved    map[string]int // calls, as last read from the store
	savedSum uint64         // a hash of the stored counts, if this process wrote them
	batch    uint64         // names the write of counts that the store has not confirmed
}

var (
	emptyState = new(state)
	noValues   = map[string]any{}
)

func (m *Manager) newSession(id string) *Session {
	s := &Session{manager: m, id: id, stored: revision{state: emptyState}}
	s.view.Store(emptyState)
	return s
}

func (s *Session) ephemeral() bool { return s.id == "" }

// Close writes what is behind, and ends one Open. If the store fails, the
// manager keeps the session and tries again.
func (s *Session) Close() error {
	var err error
	if !s.ephemeral() {
		err = s.manager.flush(context.Background(), []*Session{s})
	}
	s.manager.forget(s, 1)
	return err
}

// Fill sets the Labels, Seen and Calls of to, with a map in Seen for each of the
// names. It includes what other processes stored before the store's last Sync.
//
// The caller must not change what it gets, and unless Fill fails must call
// [Session.Done] once it has finished with Calls. No lock is held in between.
func (s *Session) Fill(ctx context.Context, to *verdict.Session, names []string) error {
	if s.stale() {
		if err := s.refresh(ctx); err != nil {
			return err
		}
	}
	if s.view.Load().readAt != s.passedOn.Load() {
		if err := s.HandBack(ctx); err != nil {
			return err
		}
	}
	if s.othersCounts.Load() > 0 {
		if err := s.refreshCounts(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.calls) > maxTools {
		return errManyTools
	}
	for _, name := range names {
		if _, ok := s.seen[name]; !ok {
			s.seen = cloneMap(s.seen)
			s.seen[name] = noValues
		}
	}
	s.readers.Add(1)
	to.Labels, to.Seen, to.Calls = s.view.Load().labels, s.seen, s.calls
	return nil
}

// Done ends a [Session.Fill].
func (s *Session) Done() { s.readers.Add(-1) }

// Labels returns the session's labels, sorted. The caller must not change them.
func (s *Session) Labels() []string { return s.view.Load().labels }

// Record returns what [Session.SetRecord] last stored. The caller must not change it.
func (s *Session) Record() []byte { return s.view.Load().record }

// Scan returns a hit for each label whose content args carries. Call Fill first.
func (s *Session) Scan(args any) []taint.Hit { return s.view.Load().index.Scan(args) }

// loopPause ends any loop. A session that lasts for months asks the same things
// at the start of each conversation.
const loopPause = 30 * time.Minute

// paused reports whether no call has finished for that long. The caller holds s.mu.
func (s *Session) paused(now time.Time) bool {
	return s.active != 0 && now.Unix()-s.active >= int64(loopPause/time.Second)
}

// Looping reports whether a call with this hash is one too many: see [budget.Loop].
func (s *Session) Looping(call uint64, repeats int, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.loop.Looping(call, repeats) && !s.paused(now)
}

// Finish notes a call that ran, for the loop guard and, if it is counted, in
// Calls. The note is stored within a second. Every process must hash alike.
func (s *Session) Finish(tool string, call, result uint64, counted bool, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused(now) {
		s.loop = budget.Loop{}
	}
	s.loop.Add(call, result)
	s.active = now.Unix()
	if counted {
		if s.calls == nil || s.readers.Load() > 0 {
			s.calls = cloneMap(s.calls)
		}
		s.calls[tool]++
	}
	s.unsaved = true
	s.enqueue()
}

// show makes st what calls see. The caller holds s.writing.
func (s *Session) show(st *state) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.view.Swap(st) != st {
		s.seen = st.seen
	}
	s.owing = len(s.pending) > 0
}

func (s *Session) stale() bool { return s.notices.Load() != s.heeded.Load() || s.unwatched.Load() }

// behind reports whether the store lacks something. The caller holds s.mu.
func (s *Session) behind() bool { return s.unsaved || s.owing }

// cloneMap returns a copy that can be written to, even of nil.
func cloneMap[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return maps.Clone(m)
}
