package session

import (
	"context"
	"errors"
	"slices"
)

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
	m, j := s.manager, new(job)
	if sender != nil {
		j.senders = append(j.senders, sender)
	}
	for _, key := range stored {
		j.senders = append(j.senders, m.find(key))
	}
	m.mu.Lock()
	s.jobs = append(slices.DeleteFunc(s.jobs, func(old *job) bool { return old.ended }), j)
	m.mu.Unlock()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		j.ended = true
	}, s.HandBack(ctx)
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

// HandBack gives all the labels and fingerprints of s to those that it works for.
// It takes no commit for one that has them.
func (s *Session) HandBack(ctx context.Context) error {
	if len(s.Labels()) == 0 {
		return nil
	}
	above := s.above()
	if len(above) == 0 {
		return nil
	}
	st, err := s.latest(ctx) // what is known is passed on even if there may be more
	return errors.Join(err, tell(ctx, above, st.share(LabelsOnly)))
}

// tell gives each session the labels and fingerprints in c.
func tell(ctx context.Context, sessions []*Session, c change) (err error) {
	if len(c.labels) == 0 {
		return nil
	}
	for _, s := range sessions {
		err = errors.Join(err, s.commit(ctx, change{labels: c.labels, index: c.index}))
	}
	return err
}

// above returns the sessions that s works for, at any depth.
func (s *Session) above() []*Session {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(s.jobs) == 0 {
		return nil
	}
	all := []*Session{s}
	add := func(sender *Session) {
		if sender != nil && !slices.Contains(all, sender) {
			all = append(all, sender)
		}
	}
	for i := 0; i < len(all); i++ {
		add(m.open[all[i].id]) // if it was closed and opened again, that one has senders too
		for _, j := range all[i].jobs {
			for _, sender := range j.senders {
				add(sender)
			}
		}
	}
	return all[1:]
}

// passOnNews hands back what another process has added to the session.
func (s *Session) passOnNews(ctx context.Context) error {
	news := s.news.Load()
	err := s.HandBack(ctx)
	if err == nil {
		s.news.CompareAndSwap(news, 0)
	}
	return err
}
