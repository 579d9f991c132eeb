package session

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// kin ties a session to those that handed it work. The manager's lock guards it.
type kin struct {
	senders []*Session
	// news are the sessions below, at any depth, whose labels are still to be
	// taken on, each with the number of its latest gain.
	news map[*Session]uint64
	// handedBack is the number up to which its own gains have been brought back.
	handedBack uint64
}

// ReportTo has sender, and its senders, take on the labels and fingerprints of s
// before they next use their own. Until done is called, sender stays open, so
// that it hears of them even if it is closed and opened again.
func (s *Session) ReportTo(sender *Session) (done func()) {
	s.manager.mu.Lock()
	sender.opens++
	if !slices.Contains(s.senders, sender) {
		// A session that stays open may serve any number of senders in turn.
		s.senders = append(s.above(sender), sender)
	}
	s.manager.mu.Unlock()
	if len(s.Labels()) > 0 {
		s.announce(nil)
	}
	return func() { s.manager.forget(sender, 1) }
}

// HandBack gives a sender the labels and fingerprints of s now, so that nobody
// above need hold on to s once it is closed.
func (s *Session) HandBack(ctx context.Context, sender *Session) error {
	s.manager.mu.Lock()
	s.handedBack = s.manager.gains
	s.manager.mu.Unlock()
	return errors.Join(s.gather(ctx), sender.inherit(ctx, s, LabelsOnly))
}

// leave takes a closed session out of the news above, unless a call that was
// still ending has gained a label since HandBack. The caller holds the manager's lock.
func (s *Session) leave() {
	for _, a := range s.above(nil) {
		if a.news[s] <= s.handedBack || len(s.view.Load().labels) == 0 {
			a.dropNews(s)
		}
	}
}

// above returns the open sessions that s works for, leaving out but and those
// that it works for only through but. The caller holds the manager's lock.
func (s *Session) above(but *Session) []*Session {
	all := []*Session{s}
	for i := 0; i < len(all); i++ {
		for _, sender := range all[i].senders {
			if sender != but && !slices.Contains(all, sender) {
				all = append(all, sender)
			}
		}
	}
	return slices.DeleteFunc(all, func(a *Session) bool { return a == s || a.opens <= 0 })
}

// announce tells those above that s has gained labels from source, which may be nil.
func (s *Session) announce(source *Session) {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gains++
	for _, a := range s.above(source) {
		if a.news == nil {
			a.news = map[*Session]uint64{}
		}
		a.news[s] = m.gains
		a.hasNews.Store(true)
	}
}

// dropNews forgets what from has gained. The caller holds the manager's lock.
func (s *Session) dropNews(from *Session) {
	delete(s.news, from)
	s.hasNews.Store(len(s.news) > 0)
}

func (s *Session) readNews() map[*Session]uint64 {
	if !s.hasNews.Load() {
		return nil
	}
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	return maps.Clone(s.news)
}

// gather takes on the labels of the sessions below. News is dropped only after
// that, so that a concurrent call cannot slip by.
func (s *Session) gather(ctx context.Context) error {
	for below, gain := range s.readNews() {
		if err := s.inherit(ctx, below, LabelsOnly); err != nil {
			return err
		}
		s.manager.mu.Lock()
		if s.news[below] == gain {
			s.dropNews(below)
		}
		s.manager.mu.Unlock()
	}
	return nil
}

// Labels returns the session's labels, sorted, with those that it is yet to take
// on from below. The caller must not change them.
func (s *Session) Labels() []string {
	news := s.readNews()
	labels := s.view.Load().labels
	for below := range news {
		labels = slices.Concat(labels, below.view.Load().labels)
		slices.Sort(labels)
		labels = slices.Compact(labels)
	}
	return labels
}
