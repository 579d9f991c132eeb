// Package session keeps what the gate remembers of each conversation: its
// labels and their fingerprints, remembered values, counts of calls, and the
// loop guard's state.
//
// Calls read from memory. Labels, fingerprints and values are stored before the
// method that adds them returns; counts are written behind. The store holds:
//
//	session/head/ID             the labels, and the revision of all the rest
//	session/data/ID/EPOCH/p/…   fingerprints, one part for each label and write
//	session/data/ID/EPOCH/v/…   remembered values, oldest first
//	session/counts/ID           calls and the loop guard
//	session/export/ID           a session as it was at a handoff
//
// Every write but of counts reads the head in its transaction and builds on it,
// so processes that share a session never undo each other's work.
package session

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/taint"
)

const (
	headPrefix   = "session/head/"
	dataPrefix   = "session/data/"
	countsPrefix = "session/counts/"
	exportPrefix = "session/export/"
)

// A Key names a session. Opening the same key again resumes it.
type Key struct{ ID, Agent, Role string }

// Options say how to open a session.
type Options struct {
	// Ephemeral is for an id that nobody can resume. The session is shared with
	// no other Open, and only [Session.Export] stores anything of it.
	Ephemeral bool
}

// A Manager holds a process's open sessions. It is safe for concurrent use.
type Manager struct {
	store   store.Store
	secret  [32]byte
	prints  *taint.Key
	exports *sync.Map // Ref.ID to export; apart, so that its cleanups keep no session alive

	unwatch func()
	stop    context.CancelFunc
	worker  sync.WaitGroup
	wake    bell.Bell

	mu    sync.Mutex // never held while the store is in use
	open  map[string]*Session
	dirty []*Session
}

// NewManager returns a manager that keeps sessions in st, which must encrypt its values.
func NewManager(st store.Store, secret [32]byte) *Manager {
	m := &Manager{
		store:   st,
		secret:  secret,
		prints:  taint.NewKey(secret),
		exports: new(sync.Map),
		wake:    bell.New(),
		open:    map[string]*Session{},
	}
	m.unwatch = st.Watch("session/", m.changed)
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.worker.Go(func() { m.work(ctx) })
	return m
}

// Close writes what is behind. Call it before the store's Close.
func (m *Manager) Close() error {
	m.stop()
	m.worker.Wait()
	for _, s := range m.sessions() {
		s.unwatched.Store(true)
	}
	m.unwatch()
	return m.flushDirty(context.Background())
}

// Open returns the session as it was left, or a new one. Opens of one key share
// a Session, and each needs one [Session.Close].
func (m *Manager) Open(ctx context.Context, key Key, opts Options) (*Session, error) {
	if opts.Ephemeral {
		s := m.newSession("")
		s.opens = 1
		return s, nil
	}
	id := m.hash(key.ID, key.Agent, key.Role)
	m.mu.Lock()
	s := m.open[id]
	if s == nil {
		s = m.newSession(id)
		m.open[id] = s
	}
	s.opens++
	m.mu.Unlock()

	if err := s.load(ctx); err != nil {
		m.forget(s, 1)
		return nil, err
	}
	return s, nil
}

// forget takes back opens, and drops a session that is neither open nor behind.
func (m *Manager) forget(s *Session, opens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.opens -= opens; s.opens <= 0 && !s.behind() && m.open[s.id] == s {
		delete(m.open, s.id)
		s.unwatched.Store(true)
	}
}

func (m *Manager) changed(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if key == "" {
		for _, s := range m.open {
			s.notices.Add(1)
			s.othersCounts.Add(1)
		}
	} else if s := m.open[strings.TrimPrefix(key, headPrefix)]; s != nil {
		s.notices.Add(1)
	} else if s := m.open[strings.TrimPrefix(key, countsPrefix)]; s != nil {
		s.othersCounts.Add(1)
	}
}

func (m *Manager) sessions() []*Session {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.open))
}

// hash keeps names out of the store's keys.
func (m *Manager) hash(names ...string) string {
	var text []byte
	for _, name := range names {
		text = appendString(text, name)
	}
	mac := hmac.New(sha256.New, m.secret[:])
	mac.Write(text)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
