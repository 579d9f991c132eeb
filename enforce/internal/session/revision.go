package session

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/taint"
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
		if l != was {
			st.readAt = moments.Add(1)
		}
		if l.Releases != was.Releases {
			st.index, st.releasedAt, was.Parts = st.index.Drop(l.Name), st.readAt, 0
		}
		if l.Held {
			st.labels = append(st.labels, l.Name)
		}
		if was.Parts < l.Parts {
			added, err := s.readParts(r, keys, i, was.Parts, l.Parts)
			if err != nil {
				return now, nil, err
			}
			st.index = st.index.Merge(added)
		}
	}
	slices.Sort(st.labels)
	if h.LastValue != old.head.LastValue || h.Values != old.head.Values {
		st.memory, err = readMemory(r, keys, h)
	}
	now.state = &st
	return now, rescue, err
}

// readParts joins a label's parts by halves, which rewrites far less than adding them one by one.
func (s *Session) readParts(r store.Reader, keys dataKeys, label, from, to int) (taint.Index, error) {
	if middle := (from + to) / 2; middle > from {
		first, err := s.readParts(r, keys, label, from, middle)
		if err != nil {
			return first, err
		}
		second, err := s.readParts(r, keys, label, middle, to)
		return first.Merge(second), err
	}
	data, err := getPieces(r, keys.part(label, from))
	if err != nil {
		return taint.Index{}, err
	}
	part, err := s.manager.prints.Load(data)
	if err != nil {
		return part, fmt.Errorf("%w: %w", errDamaged, err)
	}
	return part, nil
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
