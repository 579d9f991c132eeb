package audit

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

// A census checks that each writer's entries are numbered 1, 2, 3 and so on. An
// outcome shows its id only at the start of a batch, and else follows on from
// the entry before it.
type census struct {
	counts map[[vault.WriterSize]byte]*uint64
	writer [vault.WriterSize]byte
	count  *uint64 // of writer
}

var idField = []byte(`","id":"`)

// ownID returns the id that follows an entry's kind.
func ownID(entry []byte) (id ID, ok bool) {
	at := len(`{"kind":"`)
	for ; at < len(entry) && entry[at] != '"'; at++ {
		if entry[at] == '\\' {
			at++
		}
	}
	text, ok := bytes.CutPrefix(entry[min(at, len(entry)):], idField)
	if !ok || len(text) < 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], text[:2*len(id)])
	return id, err == nil
}

func (c *census) add(index int64, entry []byte) error {
	id, numbered := ownID(entry)
	if !numbered {
		if c.count != nil {
			*c.count++
		}
		return nil
	}
	if writer := [vault.WriterSize]byte(id[:]); c.count == nil || writer != c.writer {
		if c.counts[writer] == nil {
			c.counts[writer] = new(uint64)
		}
		c.writer, c.count = writer, c.counts[writer]
	}
	*c.count++
	switch n := binary.BigEndian.Uint64(id[8:]) & (1<<48 - 1); {
	case n > *c.count:
		return tiles.Corrupt("writer %x dropped entries: entry %d is its number %d, where %d is due", c.writer, index, n, *c.count)
	case n < *c.count:
		return tiles.Corrupt("writer %x repeated entries: entry %d is its number %d, where %d is due", c.writer, index, n, *c.count)
	}
	return nil
}
