package taint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// The stored form is a version byte and then, under AES-GCM: the sets in JSON, a
// line feed, and each table's bucket starts and entries.
const formatVersion = 1

type storedSet struct {
	Label  string        `json:"label"`
	Traits traits        `json:"traits"`
	Layers []storedLayer `json:"layers"`
}

type storedLayer struct {
	Origins []Origin `json:"origins"`
	Shifts  [2]uint  `json:"shifts"`
}

var errDamaged = errors.New("taint: the index is damaged, or was made with another key")

func (l *layer) tables() [2]*table { return [2]*table{&l.prints, &l.anchors} }

// MarshalBinary returns the index, encrypted, for [Key.Load]. Without the key it
// shows nothing but its size. With the key, a guess at the content can be checked.
func (x Index) MarshalBinary() ([]byte, error) {
	version := []byte{formatVersion}
	if x.Empty() {
		return version, nil
	}
	var (
		sets   []storedSet
		tables []*table
		size   = len(version) + x.key.aead.Overhead()
	)
	for _, s := range x.sets {
		stored := storedSet{Label: s.label, Traits: s.traits}
		for _, l := range s.layers {
			stored.Layers = append(stored.Layers, storedLayer{l.origins, [2]uint{l.prints.shift, l.anchors.shift}})
			for _, t := range l.tables() {
				tables, size = append(tables, t), size+4<<t.shift+t.size*entrySize
			}
		}
		sets = append(sets, stored)
	}
	head, err := json.Marshal(sets)
	if err != nil {
		return nil, fmt.Errorf("taint: %w", err)
	}
	// An index may be hundreds of megabytes, so it is copied once and sealed in place.
	head = append(head, '\n')
	data := append(append(make([]byte, 0, size+len(head)), version...), head...)
	for _, t := range tables {
		data = t.appendTo(data)
	}
	return x.key.aead.Seal(data[:1], nil, data[1:], version), nil
}

// Load reads an index that [Index.MarshalBinary] wrote under the same key.
func (k *Key) Load(data []byte) (Index, error) {
	if len(data) == 0 || data[0] != formatVersion {
		return Index{}, errors.New("taint: the index has an unknown format version")
	}
	if len(data) == 1 {
		return Index{}, nil
	}
	plain, err := k.aead.Open(nil, nil, data[1:], data[:1])
	if err != nil {
		return Index{}, errDamaged
	}
	head, tables, _ := bytes.Cut(plain, []byte{'\n'})
	var sets []storedSet
	if err := json.Unmarshal(head, &sets); err != nil {
		return Index{}, errDamaged
	}
	x := Index{key: k}
	for _, stored := range sets {
		s := set{label: stored.Label, traits: stored.Traits}
		for _, from := range stored.Layers {
			l := &layer{origins: from.Origins}
			for i, t := range l.tables() {
				tables = t.read(tables, from.Shifts[i])
			}
			s.layers = append(s.layers, l)
		}
		x.sets = append(x.sets, s)
	}
	return x, nil
}

func (t *table) appendTo(b []byte) []byte {
	for _, start := range t.starts[1:] {
		b = binary.LittleEndian.AppendUint32(b, start)
	}
	return append(b, t.entries[:t.size*entrySize]...)
}

// read fills t from authenticated bytes that appendTo wrote, and returns the rest.
func (t *table) read(b []byte, shift uint) []byte {
	t.shift, t.starts = shift, make([]uint32, 1<<shift+1)
	for i := 1; i < len(t.starts); i++ {
		t.starts[i], b = binary.LittleEndian.Uint32(b), b[4:]
	}
	t.size = int(t.starts[1<<shift])
	t.entries = make([]byte, t.size*entrySize+1)
	b = b[copy(t.entries, b[:t.size*entrySize]):]
	t.finish()
	return b
}
