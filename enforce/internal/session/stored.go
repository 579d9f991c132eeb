package session

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/store"
)

// formatVersion is the first byte of each stored head, counts and export.
const formatVersion = 1

// Fingerprints can outgrow a store's largest value, and SQLite holds several
// copies of a value while it writes it.
const pieceSize = 1 << 20

func get(r store.Reader, key string, into any) (found bool, err error) {
	data, err := getPieces(r, key)
	if err != nil || data == nil {
		return false, err
	}
	err = decode(data, into)
	return err == nil, err
}

func decode(data []byte, into any) error {
	switch {
	case len(data) == 0 || data[0] != formatVersion:
		return fmt.Errorf("the stored session is not of format version %d", formatVersion)
	case json.Unmarshal(data[1:], into) != nil:
		return errDamaged
	}
	return nil
}

func put(tx store.Tx, key string, v any, ttl time.Duration) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return putPieces(tx, key, append([]byte{formatVersion}, data...), ttl)
}

// putPieces stores data of any size under key, key+ and so on. A piece that is not full is the last.
func putPieces(tx store.Tx, key string, data []byte, ttl time.Duration) error {
	for ; len(data) >= pieceSize; key, data = key+"+", data[pieceSize:] {
		if err := tx.Put(key, data[:pieceSize], ttl); err != nil {
			return err
		}
	}
	return tx.Put(key, data, ttl)
}

func getPieces(r store.Reader, key string) ([]byte, error) {
	piece, err := r.Get(key)
	pieces := [][]byte{piece}
	for ; err == nil && len(piece) == pieceSize; pieces = append(pieces, piece) {
		key += "+"
		piece, err = r.Get(key)
	}
	if len(pieces) == 1 {
		return piece, err
	}
	return slices.Concat(pieces...), err
}

func deleteAll(tx store.Tx, prefix string) error {
	var keys []string
	err := tx.Scan(prefix, func(key string, _ []byte) error {
		keys = append(keys, key)
		return nil
	})
	for i := 0; i < len(keys) && err == nil; i++ {
		err = tx.Delete(keys[i])
	}
	return err
}
