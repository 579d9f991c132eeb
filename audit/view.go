package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/stilegate/stilegate/audit/internal/signing"
	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

const (
	checkpointName = "log/checkpoint"
	ringName       = "log.keys"
)

// A view reads a storage.
type view struct {
	ctx     context.Context
	storage Storage
	secret  vault.Secret // may be nil
	vault   *vault.Vault // nil if secret is
}

func newView(ctx context.Context, s Storage, secret []byte) (v view, err error) {
	v = view{ctx: ctx, storage: s}
	if secret == nil {
		return v, nil
	}
	if v.secret, err = newSecret(secret); err != nil {
		return v, err
	}
	v.vault = vault.New(v.secret)
	if _, err = v.ring(); errors.Is(err, fs.ErrNotExist) {
		err = nil // the folder "log" alone can still be read
	}
	return v, err
}

func (v view) read(name string, buf []byte) ([]byte, error) {
	if err := v.ctx.Err(); err != nil {
		return nil, err
	}
	return v.storage.Read(v.ctx, name, buf)
}

func (v view) tiles() tiles.Source { return v.read }

// ring reads the log's keys, and checks them if the view has the secret.
func (v view) ring() (*signing.Ring, error) {
	data, err := v.read(ringName, nil)
	if err != nil {
		return nil, err
	}
	ring, err := signing.ParseRing(data)
	switch {
	case err != nil:
		return nil, tiles.Corrupt("%s: %w", ringName, err)
	case v.secret == nil:
	case !ring.MadeWith(v.secret):
		return nil, errors.New("the log was made with another secret")
	case !ring.Authentic(v.secret):
		return nil, tiles.Corrupt("%s was changed", ringName)
	}
	return ring, nil
}

// checkpoint reads the latest checkpoint, and does not check its signatures.
func (v view) checkpoint() (signed []byte, head signing.Head, err error) {
	signed, err = v.read(checkpointName, nil)
	if errors.Is(err, fs.ErrNotExist) {
		for _, name := range []string{ringName, "log/tile/0/000"} {
			if _, err := v.read(name, nil); err == nil {
				if _, err := v.read(checkpointName, nil); err == nil {
					return v.checkpoint() // the log was made just now
				}
				return nil, head, tiles.Corrupt("%s is missing", checkpointName)
			}
		}
		return nil, head, fmt.Errorf("%w: %w", ErrNoLog, err)
	}
	if err != nil {
		return nil, head, err
	}
	if head, err = signing.ParseHead(signed); err != nil {
		return nil, head, badCheckpoint(err)
	}
	return signed, head, nil
}

func badCheckpoint(err error) error { return tiles.Corrupt("%s: %w", checkpointName, err) }

// errGap says that the journal lacks entries that come before others it has.
var errGap = errors.New("entries are missing from the journal")

func gap(from, to int64) error { return tiles.Corrupt("%w: %d to %d", errGap, from, to-1) }

var errEnough = errors.New("enough")

// journal calls fn with each entry in the journal from index next up to end, and
// returns the index after the last.
func (v view) journal(next, end int64, fn func(index int64, entry, sealed []byte) error) (int64, error) {
	err := v.storage.Journal(v.ctx, next, func(index int64, batch []byte) error {
		switch {
		case next >= end:
			return errEnough
		case index > next:
			return gap(next, index)
		case v.vault != nil && !v.vault.Authentic(batch):
			return tiles.Corrupt("the journal's batch at %d was not written with the log's secret", index)
		}
		return vault.Records(batch, func(entry, sealed []byte) error {
			if index++; index <= next {
				return nil
			}
			next++
			return fn(index-1, entry, sealed)
		})
	})
	switch {
	case errors.Is(err, errEnough):
		err = nil
	case errors.Is(err, vault.ErrBatch):
		err = tiles.Corrupt("the journal at %d: %w", next, err)
	}
	return next, err
}

// shelf reads the slots of the bundle that holds index, into buf if they fit.
func (v view) shelf(index int64, slots *vault.Slots, buf []byte) ([]byte, error) {
	buf, err := v.read(vault.ShelfName(index), buf[:0])
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // its content is lost, which is for Verify to say
	}
	slots.Parse(buf)
	return buf, err
}
