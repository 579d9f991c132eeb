package session

import (
	"crypto/rand"
	"slices"

	"github.com/stilegate/stilegate/store"
)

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
