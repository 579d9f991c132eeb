package audit

import (
	"bytes"
	"errors"
	"io/fs"
	"math"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// A walker visits entries in order, holding one bundle at a time.
type walker struct {
	view
	progress    func(done, total int64)
	mostContent int // if not 0, longer content is left out

	index   int64 // of the entry being visited
	pending bool  // it is in the journal
	sealed  []byte

	bundle, shelfData, large []byte
	slots                    vault.Slots
	slotsEnd                 int64 // the slots serve entries before this index
}

// published visits the entries in tiles, up to size.
func (w *walker) published(size int64, visit func(entry []byte) error) (err error) {
	w.pending, w.slotsEnd = false, 0
	for w.index < size {
		n := w.index / tiles.Width
		if w.bundle, err = w.tiles().Read(tiles.At(tiles.Entries, n, size), w.bundle); err != nil {
			return err
		}
		for i, rest := n*tiles.Width, w.bundle; len(rest) > 0; i++ {
			var entry []byte
			if entry, rest = tiles.Next(rest); i < w.index {
				continue
			}
			if err := visit(entry); err != nil {
				return err
			}
			w.index++
		}
		if w.progress != nil {
			w.progress(w.index, size)
		}
	}
	return nil
}

// rest visits the entries that follow the published ones. A writer may publish
// and trim them meanwhile: then they are found in tiles.
func (w *walker) rest(visit func(entry []byte) error) error {
	for retried := int64(-1); ; retried = w.index {
		start := w.index
		_, err := w.journal(start, math.MaxInt64, func(_ int64, entry, sealed []byte) error {
			w.pending, w.sealed = true, sealed
			defer func() { w.index++ }()
			return visit(entry)
		})
		if err != nil && !errors.Is(err, errGap) {
			return err
		}
		_, head, readErr := w.checkpoint()
		if readErr != nil {
			return readErr
		}
		// One more look tells a gap from a write that was under way.
		stuck := head.N <= w.index && retried == w.index
		if err := w.published(head.N, visit); err != nil {
			return err
		}
		if err == nil || stuck {
			return err
		}
	}
}

var errPruned = errors.New("it was pruned")

// A lostError says why an entry's content cannot be had.
type lostError struct{ error }

// content returns the content of the entry being visited, which must have some.
// It is valid until the next call.
func (w *walker) content(entry []byte) ([]byte, error) {
	sealed := w.sealed
	if !w.pending {
		var err error
		if sealed, err = w.shelved(entry); errors.Is(err, fs.ErrNotExist) {
			w.slotsEnd = 0 // it may have been pruned just now
			sealed, err = w.shelved(entry)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	plain, err := w.vault.Open(entry, sealed)
	if err != nil {
		return nil, lostError{err}
	}
	return plain, nil
}

func (w *walker) shelved(entry []byte) (_ []byte, err error) {
	if w.index >= w.slotsEnd {
		if w.shelfData, err = w.shelf(w.index, &w.slots, w.shelfData); err != nil {
			return nil, err
		}
		w.slotsEnd = (w.index/tiles.Width + 1) * tiles.Width
	}
	switch slot := w.slots[w.index%tiles.Width]; {
	case slot.Pruned && bytes.Equal(slot.Data, w.vault.Tombstone(entry)):
		return nil, errPruned
	case slot.Pruned:
		return nil, nil
	case slot.Large:
		w.large, err = w.read(vault.LargeName(w.index), w.large[:0])
		return w.large, err
	default:
		return slot.Data, nil
	}
}
