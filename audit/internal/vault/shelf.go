package vault

import (
	"encoding/binary"

	"github.com/stilegate/stilegate/audit/internal/tiles"
)

// MaxInline is the largest content that lies on a shelf. A shelf is written
// again until it is full, so larger content has a file of its own.
const MaxInline = 16 << 10

const shelfVersion = 1

// A Shelf is the file with the content of one bundle of entries: a version
// byte, and for each entry a [Slot].
type Shelf []byte

// A Slot is stored as a varint of its length and flags, then its data.
type Slot struct {
	Large  bool   // the content is, or was, in a file of its own
	Pruned bool   // Data is a tombstone
	Data   []byte // encrypted
}

// ShelfName returns the name of the shelf for the entry at index.
func ShelfName(index int64) string { return "kept/" + tiles.Number(index/tiles.Width) }

// LargeName returns the name of the file with the large content of an entry.
func LargeName(index int64) string { return "kept/large/" + tiles.Number(index) }

// Append adds the slot of the next entry.
func (s Shelf) Append(slot Slot) Shelf {
	if len(s) == 0 {
		s = append(s, shelfVersion)
	}
	head := uint64(len(slot.Data)) << 2
	if slot.Large {
		head |= 1
	}
	if slot.Pruned {
		head |= 2
	}
	return append(binary.AppendUvarint(s, head), slot.Data...)
}

// Slots are those of one shelf.
type Slots [tiles.Width]Slot

// Parse fills the slots, and leaves empty those that s has lost.
func (slots *Slots) Parse(s Shelf) {
	clear(slots[:])
	if len(s) == 0 || s[0] != shelfVersion {
		return
	}
	s = s[1:]
	for i := range slots {
		head, w := binary.Uvarint(s)
		if w <= 0 || head>>2 > uint64(len(s)-w) {
			return
		}
		end := w + int(head>>2)
		slots[i], s = Slot{Large: head&1 != 0, Pruned: head&2 != 0, Data: s[w:end]}, s[end:]
	}
}

// Shelf returns the stored form of the first n slots.
func (slots *Slots) Shelf(n int) (s Shelf) {
	for _, slot := range slots[:n] {
		s = s.Append(slot)
	}
	return s
}
