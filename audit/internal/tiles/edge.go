package tiles

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/mod/sumdb/tlog"
)

// An Edge is the unfinished tiles on the right of a tree: all that is needed to
// make it grow. The zero value is the empty tree.
type Edge struct {
	Size   int64
	bundle []byte
	levels [64 / height][]byte
}

// An Emit receives a tile, whose data is valid until it returns.
type Emit func(t Tile, data []byte) error

// Load reads the edge of a tree, and checks it against the root.
func Load(s Source, tree tlog.Tree) (*Edge, error) {
	e := &Edge{Size: tree.N}
	err := e.partial(func(t Tile, data *[]byte) (err error) {
		*data, err = s.Read(t, nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	var leaves []byte
	for rest := e.bundle; len(rest) > 0; {
		var entry []byte
		entry, rest = Next(rest)
		hash := tlog.RecordHash(entry)
		leaves = append(leaves, hash[:]...)
	}
	root, err := e.Root()
	if err == nil && (root != tree.Hash || !bytes.Equal(leaves, e.levels[0])) {
		err = Corrupt("its last tiles do not match the checkpoint")
	}
	return e, err
}

// Add appends an entry, and emits each tile that it completes.
func (e *Edge) Add(entry []byte, full Emit) error {
	e.bundle = append(binary.BigEndian.AppendUint16(e.bundle, uint16(len(entry))), entry...)
	if (e.Size+1)%Width == 0 {
		if err := full(Tile{Entries, e.Size / Width, Width}, e.bundle); err != nil {
			return err
		}
		e.bundle = e.bundle[:0]
	}
	return e.AddHash(tlog.RecordHash(entry), full)
}

// AddHash is Add for an edge that keeps no entries.
func (e *Edge) AddHash(hash tlog.Hash, full Emit) error {
	e.Size++
	for level := 0; ; level++ {
		data := &e.levels[level]
		if *data = append(*data, hash[:]...); len(*data) < Width*tlog.HashSize {
			return nil
		}
		if err := full(Tile{level, e.Size>>(height*(level+1)) - 1, Width}, *data); err != nil {
			return err
		}
		hash, *data = subtree(*data), (*data)[:0]
	}
}

func subtree(hashes []byte) tlog.Hash {
	if len(hashes) == tlog.HashSize {
		return tlog.Hash(hashes)
	}
	half := len(hashes) / 2
	return tlog.NodeHash(subtree(hashes[:half]), subtree(hashes[half:]))
}

// Partial emits the unfinished tiles.
func (e *Edge) Partial(emit Emit) error {
	return e.partial(func(t Tile, data *[]byte) error { return emit(t, *data) })
}

func (e *Edge) partial(fn func(Tile, *[]byte) error) error {
	for level := Entries; level < len(e.levels); level++ {
		t, data := At(level, e.Size>>(height*max(level, 0))/Width, e.Size), &e.bundle
		if level != Entries {
			data = &e.levels[level]
		}
		if t.W > 0 {
			if err := fn(t, data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Root returns the tree's hash.
func (e *Edge) Root() (tlog.Hash, error) {
	return tlog.TreeHash(e.Size, hashReader(e.Size, func(t Tile) ([]byte, error) { return e.levels[t.Level], nil }))
}
