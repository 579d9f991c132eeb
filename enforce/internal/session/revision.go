package session

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/store"
)

// Retention is how long a session is kept after it was last open. It is gone
// four days later.
const Retention = 30 * 24 * time.Hour

// An open session is renewed daily. Its head always expires before its data, so
// that a session is there whole or not at all.
const (
	renewEvery = 24 * time.Hour
	headTTL    = Retention + 2*renewEvery
	dataTTL    = headTTL + 2*renewEvery
)

// A revision is a session as the store holds it.
type revision struct {
	head  head
	state *state
}

type head struct {
	// Epoch is random, and keeps a session apart from the remains of an expired one.
	Epoch     string      `json:"epoch"`
	Revision  uint64      `json:"revision"`
	Renewed   time.Time   `json:"renewed"`
	Labels    []labelHead `json:"labels,omitempty"` // all that the session ever had
	LastValue uint64      `json:"last_value,omitempty"`
	Values    int         `json:"values,omitempty"`
	Record    []byte      `json:"record,omitempty"`
}

type labelHead struct {
	Name     string `json:"name"`
	Held     bool   `json:"held,omitempty"`
	Releases int    `json:"releases,omitempty"`
	Parts    int    `json:"parts,omitempty"` // of fingerprints, since the last release
}

func (h *head) place(label string) int {
	return slices.IndexFunc(h.Labels, func(l labelHead) bool { return l.Name == label })
}

func (h *head) label(name string) labelHead {
	if i := h.place(name); i >= 0 {
		return h.Labels[i]
	}
	return labelHead{}
}

func (h *head) due(now time.Time) bool {
	return h.Epoch != "" && now.Sub(h.Renewed).Abs() >= renewEvery
}

// dataKeys is the prefix of a session's data.
type dataKeys string

func (s *Session) dataKeys(h *head) dataKeys {
	return dataKeys(dataPrefix + s.id + "/" + h.Epoch + "/")
}
func (k dataKeys) parts(label int) string   { return fmt.Sprintf("%sp/%d.", k, label) }
func (k dataKeys) part(label, n int) string { return k.parts(label) + strconv.Itoa(n) }
func (k dataKeys) values() string           { return string(k) + "v/" }
func (k dataKeys) value(v value) string     { return fmt.Sprintf("%s%016x", k.values(), v.serial) }

// read brings old up to date, reading only what has changed. If the store has
// lost the session, as after a month's sleep, rescue is the change that restores it.
func (s *Session) read(r store.Reader, old revision) (now revision, rescue []change, err error) {
	h := &now.head
	if _, err := get(r, headPrefix+s.id, h); err != nil {
		return now, nil, err
	}
	if h.Epoch != old.head.Epoch || h.Revision < old.head.Revision {
		if old.state != emptyState {
			rescue = append(rescue, old.state.share(Everything))
			if h.Record == nil {
				rescue[0].record = &old.state.record
			}
		}
		old = revision{state: emptyState}
	}
	if h.Revision == old.head.Revision {
		return old, rescue, nil
	}
	st, keys := *old.state, s.dataKeys(h)
	st.labels, st.record = nil, h.Record
	for i, l := range h.Labels {
		was := old.head.label(l.Name)
		if l.Releases != was.Releases {
			st.index, was.Parts = st.index.Drop(l.Name), 0
		}
		if l.Held {
			st.labels = append(st.labels, l.Name)
		}
		for n := was.Parts; n < l.Parts; n++ {
			data, err := getPieces(r, keys.part(i, n))
			if err != nil {
				return now, nil, err
			}
			part, err := s.manager.prints.Load(data)
			if err != nil {
				return now, nil, fmt.Errorf("%w: %w", errDamaged, err)
			}
			st.index = st.index.Merge(part)
		}
	}
	slices.Sort(st.labels)
	if h.LastValue != old.head.LastValue || h.Values != old.head.Values {
		st.memory, err = readMemory(r, keys, h)
	}
	now.state = &st
	return now, rescue, err
}

func readMemory(r store.Reader, keys dataKeys, h *head) (memory, error) {
	var values []value
	err := r.Scan(keys.values(), func(key string, data []byte) error {
		v, err := decodeValue(data)
		if err == nil {
			v.serial, err = strconv.ParseUint(strings.TrimPrefix(key, keys.values()), 16, 64)
		}
		values = append(values, v)
		return err
	})
	if err == nil && len(values) != h.Values {
		err = errDamaged
	}
	m := memory{last: h.LastValue}
	m.set(values)
	return m, err
}

// write stores the difference between old, which tx holds, and p.
func (s *Session) write(tx store.Tx, old revision, p plan) (revision, error) {
	now, clock := revision{old.head, p.state}, s.manager.store.Now()
	h := &now.head
	h.Revision++
	h.Record, h.LastValue, h.Values = p.record, p.last, len(p.values)
	if h.Epoch == "" {
		h.Epoch, h.Renewed = rand.Text(), clock
	}
	keys := s.dataKeys(h)
	if h.due(clock) {
		h.Renewed = clock
		for _, prefix := range []string{string(keys), countsPrefix + s.id} {
			if err := tx.Expire(prefix, dataTTL); err != nil {
				return now, err
			}
		}
	}
	if err := writeLabels(tx, keys, h, p); err != nil {
		return now, err
	}
	if err := writeValues(tx, keys, old.state.values, p.values); err != nil {
		return now, err
	}
	return now, put(tx, headPrefix+s.id, h, headTTL)
}

func writeLabels(tx store.Tx, keys dataKeys, h *head, p plan) error {
	h.Labels = slices.Clone(h.Labels)
	for _, name := range slices.Concat(p.labels, p.released) {
		if h.place(name) < 0 {
			h.Labels = append(h.Labels, labelHead{Name: name})
		}
	}
	for i := range h.Labels {
		l := &h.Labels[i]
		l.Held = slices.Contains(p.labels, l.Name)
		if slices.Contains(p.released, l.Name) {
			l.Releases, l.Parts = l.Releases+1, 0
			if err := deleteAll(tx, keys.parts(i)); err != nil {
				return err
			}
		}
		if part := p.added.Only(l.Name); !part.Empty() {
			data, err := part.MarshalBinary()
			if err != nil {
				return err
			}
			if err := putPieces(tx, keys.part(i, l.Parts), data, dataTTL); err != nil {
				return err
			}
			l.Parts++
		}
	}
	return nil
}

// writeValues relies on now being some of old, in order, and then new values.
func writeValues(tx store.Tx, keys dataKeys, old, now []value) error {
	for _, v := range old {
		if len(now) > 0 && now[0].serial == v.serial {
			now = now[1:]
		} else if err := tx.Delete(keys.value(v)); err != nil {
			return err
		}
	}
	for _, v := range now {
		data, err := v.encode()
		if err != nil {
			return err
		}
		if err := tx.Put(keys.value(v), data, dataTTL); err != nil {
			return err
		}
	}
	return nil
}
