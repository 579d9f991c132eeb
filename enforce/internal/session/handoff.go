package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"weak"

	"github.com/stilegate/stilegate/store"
)

// A Share says what one session takes from another.
type Share bool

// The shares.
const (
	LabelsOnly Share = false // labels and their fingerprints: what a child brings back
	Everything Share = true  // remembered values too, where the taker has none of its own
)

// A Ref stands for a session as it was at an [Session.Export]. The zero Ref
// stands for one with nothing to carry.
type Ref struct {
	ID     string   `json:"id,omitempty"`
	Labels []string `json:"labels,omitempty"`
}

// An export lets this process use a stored export without reading it, for as
// long as the state is in memory anyway.
type export struct {
	id      string
	state   weak.Pointer[state]
	expires time.Time
}

type storedExport struct {
	Labels []string `json:"labels,omitempty"`
	Index  []byte   `json:"index"`
	Values [][]byte `json:"values,omitempty"`
}

func (st *state) share(what Share) change {
	c := change{labels: st.labels, index: st.index, inherited: true}
	if what == Everything {
		c.values = st.values
	}
	return c
}

// Inherit adds all that from has now to s, as Learn does. The two share the memory
// of the fingerprints.
func (s *Session) Inherit(ctx context.Context, from *Session) error {
	// What is known here is passed on even if the store cannot say whether there is more.
	st, err := from.latest(ctx)
	return errors.Join(err, s.take(ctx, st.share(Everything), from))
}

// take adds c, and gives its labels to those that s works for. If c comes from one
// of them, that one and those above it have them already.
func (s *Session) take(ctx context.Context, c change, from *Session) error {
	if !c.adds() {
		return nil
	}
	err := s.commit(ctx, c)
	if len(c.labels) == 0 {
		return err
	}
	return errors.Join(err, s.above(from, func(sender *Session) error {
		return sender.commit(ctx, change{labels: c.labels, index: c.index})
	}))
}

func (s *Session) latest(ctx context.Context) (_ *state, err error) {
	if !s.ephemeral() {
		err = s.refresh(ctx)
	}
	return s.view.Load(), err
}

// Export stores the session's labels, fingerprints and remembered values as they
// are now, so that any process can import them for at least the time keep. It
// takes no commit if there are none, or if a recent export still serves.
func (s *Session) Export(ctx context.Context, keep time.Duration) (Ref, error) {
	st, err := s.latest(ctx)
	if err != nil || len(st.labels) == 0 && len(st.values) == 0 {
		return Ref{}, err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.export.state.Value() != st || s.export.expires.Sub(s.manager.store.Now()) < max(keep, time.Minute) {
		e, err := s.manager.writeExport(ctx, st, max(keep, keep+time.Hour))
		if err != nil {
			return Ref{}, fmt.Errorf("session: exporting: %w", err)
		}
		s.export = e
	}
	return Ref{s.export.id, slices.Clone(st.labels)}, nil
}

// Import adds what ref stands for to s, as Learn does. If that cannot be read,
// s still gets the labels that ref names.
func (s *Session) Import(ctx context.Context, ref Ref, what Share) error {
	st, err := s.manager.readExport(ctx, ref.ID)
	if err != nil {
		st, err = emptyState, fmt.Errorf("session: importing: %w", err)
	}
	c := st.share(what)
	c.labels = slices.Concat(c.labels, ref.Labels)
	return errors.Join(err, s.take(ctx, c, nil))
}

func (m *Manager) writeExport(ctx context.Context, st *state, ttl time.Duration) (_ export, err error) {
	stored := storedExport{Labels: st.labels, Values: make([][]byte, len(st.values))}
	if stored.Index, err = st.index.MarshalBinary(); err != nil {
		return export{}, err
	}
	for i, v := range st.values {
		if stored.Values[i], err = v.encode(); err != nil {
			return export{}, err
		}
	}
	e := export{rand.Text(), weak.Make(st), m.store.Now().Add(ttl)}
	err = m.store.Update(ctx, func(tx store.Tx) error { return put(tx, exportPrefix+m.hash(e.id), stored, ttl) })
	if err != nil {
		return export{}, err
	}
	m.exports.Store(e.id, e)
	runtime.AddCleanup(st, m.exports.Delete, any(e.id))
	return e, nil
}

func (m *Manager) readExport(ctx context.Context, id string) (*state, error) {
	if id == "" {
		return emptyState, nil
	}
	cached, _ := m.exports.Load(id)
	if e, ok := cached.(export); ok && m.store.Now().Before(e.expires) {
		if st := e.state.Value(); st != nil {
			return st, nil
		}
	}
	var stored storedExport
	err := m.store.View(ctx, func(r store.Reader) error {
		found, err := get(r, exportPrefix+m.hash(id), &stored)
		if err == nil && !found {
			return errors.New("the sender's labels and values have expired, or are in another store")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	st := &state{labels: stored.Labels, memory: memory{values: make([]value, len(stored.Values))}}
	for i, data := range stored.Values {
		if st.values[i], err = decodeValue(data); err != nil {
			return nil, err
		}
	}
	st.index, err = m.prints.Load(stored.Index)
	return st, err
}
