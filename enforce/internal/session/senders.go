package session

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
)

// moments puts in order what happens to sessions: see [state].
var moments atomic.Uint64

// A job ties a session to those that handed it work. The manager's lock guards it.
type job struct {
	senders []*Session
	// An ended job stays until the next begins, for a call that is still running.
	ended bool
}

// WorkFor gives the labels and fingerprints of s, now and whenever it gains any, to
// sender, which may be nil, to the stored sessions with these keys, and to all that
// those work for. None of them need be open. Call done when the work has ended.
func (s *Session) WorkFor(ctx context.Context, sender *Session, stored []Key) (done func(), err error) {
	m, j, began := s.manager, new(job), moments.Add(1)
	if sender != nil {
		j.senders = append(j.senders, sender)
	}
	for _, key := range stored {
		j.senders = append(j.senders, m.find(key))
	}
	m.mu.Lock()
	s.jobs = append(slices.DeleteFunc(s.jobs, func(old *job) bool { return old.ended }), j)
	m.mu.Unlock()
	if err = s.handBack(ctx, true); err == nil {
		s.began.Store(began)
	}
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		j.ended = true
	}, err
}

// find returns the open session with this key, or else one that reads the store at each use.
func (m *Manager) find(key Key) *Session {
	id := m.hash(key.ID, key.Agent, key.Role)
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.open[id]
	if s == nil {
		s = m.newSession(id)
		s.unwatched.Store(true)
	}
	return s
}

// HandBack sees to it that those that s works for have stored its labels and
// fingerprints. They got each as s gained it, so they can lack only what they have
// released since its work began, or what another process has added to s.
func (s *Session) HandBack(ctx context.Context) error { return s.handBack(ctx, false) }

// handBack compares fingerprints only where it must, since that takes time in
// proportion to all that s has inherited.
func (s *Session) handBack(ctx context.Context, toNewSender bool) (err error) {
	st := s.view.Load()
	if len(st.labels) > 0 && len(s.senders(nil)) > 0 {
		st, err = s.latest(ctx) // what is known is passed on even if there may be more
		all := toNewSender || st.readAt != s.passedOn.Load()
		err = errors.Join(err, s.above(nil, func(sender *Session) error {
			if !all {
				if err := sender.commit(ctx, change{}); err != nil || sender.view.Load().releasedAt < s.began.Load() {
					return err
				}
			}
			return sender.commit(ctx, st.share(LabelsOnly))
		}))
	}
	if err == nil {
		s.passedOn.Store(st.readAt)
	}
	return err
}

// above calls give for each session that s works for, at any depth, but in a job
// for but. It asks for a session's senders only once it has given to it, so one
// that is added meanwhile is either met here or finds the gift there.
func (s *Session) above(but *Session, give func(*Session) error) (err error) {
	met := map[*Session]bool{s: true}
	for next := s.senders(but); len(next) > 0; next = next[1:] {
		if sender := next[0]; !met[sender] {
			met[sender], err = true, errors.Join(err, give(sender))
			next = append(next, sender.senders(nil)...)
		}
	}
	return err
}

func (s *Session) senders(but *Session) (all []*Session) {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if again := s.manager.open[s.id]; again != nil && again != s {
		all = append(all, again) // it was closed and opened again, and that one has senders too
	}
	for _, j := range s.jobs {
		if !slices.Contains(j.senders, but) {
			all = append(all, j.senders...)
		}
	}
	return all
}
