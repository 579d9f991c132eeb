// Package tiles reads and grows a Merkle tree in the C2SP tlog-tiles layout.
package tiles

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	// Width is the number of hashes or entries in a full tile.
	Width  = 1 << height
	height = 8
	// Entries is the level of entry bundles.
	Entries = -1
	// MaxEntry is the size of the longest entry.
	MaxEntry = 1<<16 - 1
)

// ErrCorrupt marks stored data that is not what was written.
var ErrCorrupt = errors.New("the log is damaged")

// Corrupt returns an error that is [ErrCorrupt].
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrCorrupt, fmt.Errorf(format, args...))
}

// A Tile names the first W hashes or entries of the Nth tile of a level.
type Tile struct {
	Level int
	N     int64
	W     int
}

// At returns the nth tile of a level in a tree of the given size.
func At(level int, n, size int64) Tile {
	return Tile{level, n, int(min(Width, size>>(height*max(level, 0))-n*Width))}
}

// Path returns the tile's name in a storage.
func (t Tile) Path() string {
	level := "entries"
	if t.Level != Entries {
		level = fmt.Sprint(t.Level)
	}
	path := "log/tile/" + level + "/" + Number(t.N)
	if t.W < Width {
		path += fmt.Sprint(".p/", t.W)
	}
	return path
}

// Number spells n as path elements of three digits.
func Number(n int64) string {
	path := fmt.Sprintf("%03d", n%1000)
	for n /= 1000; n > 0; n /= 1000 {
		path = fmt.Sprintf("x%03d/%s", n%1000, path)
	}
	return path
}

// A Source appends a named file to buf.
type Source func(name string, buf []byte) ([]byte, error)

// Read returns a tile, in buf if it fits. It checks the tile's shape, not its hashes.
func (s Source) Read(t Tile, buf []byte) ([]byte, error) {
	stored := t
	data, err := s(t.Path(), buf[:0])
	if errors.Is(err, fs.ErrNotExist) && t.W < Width {
		stored.W = Width // a writer has completed it since
		data, err = s(stored.Path(), buf[:0])
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, Corrupt("%s is missing", t.Path())
	}
	if err != nil {
		return nil, err
	}
	if stored.Length(data) != len(data) {
		return nil, Corrupt("%s does not hold exactly %d items", stored.Path(), stored.W)
	}
	return data[:t.Length(data)], nil
}

// Length returns how many bytes at the start of data make up t, or -1.
func (t Tile) Length(data []byte) int {
	n := t.W * tlog.HashSize
	if t.Level == Entries {
		n = 0
		for range t.W {
			if n+2 > len(data) {
				return -1
			}
			n += 2 + int(binary.BigEndian.Uint16(data[n:]))
		}
	}
	if n > len(data) {
		return -1
	}
	return n
}

// Next cuts the first entry from a bundle that Read returned.
func Next(bundle []byte) (entry, rest []byte) {
	end := 2 + int(binary.BigEndian.Uint16(bundle))
	return bundle[2:end:end], bundle[end:]
}

// Hashes gives the stored hashes of a tree of the given size, unchecked.
func (s Source) Hashes(size int64) tlog.HashReader {
	read := map[Tile][]byte{} // a proof takes many hashes from few tiles
	return hashReader(size, func(t Tile) (_ []byte, err error) {
		if read[t] == nil {
			read[t], err = s.Read(t, nil)
		}
		return read[t], err
	})
}

func hashReader(size int64, read func(Tile) ([]byte, error)) tlog.HashReaderFunc {
	return func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			t := tlog.TileForIndex(height, index)
			data, err := read(At(t.L, t.N, size))
			if err != nil {
				return nil, err
			}
			if hashes[i], err = tlog.HashFromTile(t, data, index); err != nil {
				return nil, err
			}
		}
		return hashes, nil
	}
}
