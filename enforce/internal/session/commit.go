package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/taint"
)

// Learn gives the session the labels, fingerprints content under them, and
// remembers the memories. Those that it works for get the labels and fingerprints
// too. It takes one commit for each stored session to which something is new.
//
// If the store fails, Learn returns the error, but calls in this process see
// what was learnt, and the manager goes on trying to store it.
func (s *Session) Learn(ctx context.Context, origin taint.Origin, labels []string, content any, memories []Memory) error {
	if len(labels) == 0 && len(memories) == 0 {
		return nil
	}
	values, err := valuesOf(memories)
	index := s.manager.prints.Index(content, origin, labels...)
	return errors.Join(err, s.take(ctx, change{labels: slices.Clone(labels), index: index, values: values}, nil))
}

// Release drops a label and its fingerprints, in every process. If it fails, the
// label may still be there.
func (s *Session) Release(ctx context.Context, label string) error {
	return s.commit(ctx, change{release: &label})
}

// SetRecord stores a small record of the gate's own with the session. It takes
// no commit if the record is unchanged.
func (s *Session) SetRecord(ctx context.Context, record []byte) error {
	return s.commit(ctx, change{record: new(bytes.Clone(record))})
}

// commit stores c and all that is pending, and renews the session if that is due.
func (s *Session) commit(ctx context.Context, c change) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.ephemeral() {
		s.stored.state = s.stored.after([]change{c}).state
		s.show(s.stored.state)
		return nil
	}

	// Without this, a label that another process has just released would not count as new.
	err := s.catchUp(ctx)
	changes := append(slices.Clip(s.pending), c)
	p := s.stored.after(changes)
	if c.adds() && p.state != s.stored.state {
		c.known = new(s.stored.head)
		s.pending = append(s.pending, c)
		s.show(p.state)
	}
	if err == nil && (p.state != s.stored.state || s.stored.head.due(s.manager.store.Now())) {
		err = s.update(ctx, changes, p)
	}
	if err != nil {
		s.retryLater()
		return fmt.Errorf("session: storing: %w", err)
	}
	s.pending = nil
	s.show(s.stored.state)
	return nil
}

// update stores changes. guess is their outcome if nobody else has written.
func (s *Session) update(ctx context.Context, changes []change, guess plan) error {
	var next revision
	err := s.manager.store.Update(ctx, func(tx store.Tx) error {
		now, rescue, err := s.read(tx, s.stored)
		if err != nil {
			return err
		}
		p := guess
		if now.state != s.stored.state {
			p = now.after(slices.Concat(rescue, changes))
		}
		next, err = s.write(tx, now, p)
		return err
	})
	if err != nil {
		s.notices.Add(1) // it may have landed
		return err
	}
	s.stored = next
	return nil
}

func (s *Session) refresh(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.catchUp(ctx); err != nil {
		return fmt.Errorf("session: reading: %w", err)
	}
	return nil
}

// catchUp reads what others have stored. The caller holds s.writing.
func (s *Session) catchUp(ctx context.Context) error {
	if err := s.manager.store.CatchUp(ctx); err != nil || !s.stale() {
		return err
	}
	notices := s.notices.Load()
	err := s.manager.store.View(ctx, s.adopt)
	if err == nil {
		s.heeded.Store(notices)
	}
	return err
}

func (s *Session) adopt(r store.Reader) error {
	now, rescue, err := s.read(r, s.stored)
	if err != nil || now.state == s.stored.state {
		return err
	}
	for i := range rescue {
		rescue[i].known = new(now.head)
	}
	s.stored, s.pending = now, append(rescue, s.pending...)
	s.show(now.after(s.pending).state)
	s.retryLater()
	return nil
}

// load reads the session for an Open.
func (s *Session) load(ctx context.Context) error {
	s.writing.Lock()
	var err error
	if s.loaded {
		err = s.catchUp(ctx)
	} else {
		err = s.manager.store.View(ctx, func(r store.Reader) error { return errors.Join(s.adopt(r), s.readCounts(r)) })
		s.loaded = err == nil
	}
	due := s.stored.head.due(s.manager.store.Now())
	s.writing.Unlock()
	if err != nil {
		return fmt.Errorf("session: reading: %w", err)
	}
	if due {
		return s.commit(ctx, change{})
	}
	return nil
}
