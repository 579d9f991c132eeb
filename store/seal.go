package store

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/crypto/chacha20poly1305"
)

var (
	// ErrWrongKey means that the state was sealed with another key.
	ErrWrongKey = errors.New("store: this state was made with another secret")
	// ErrDamaged means that a sealed value was changed, or moved from another key.
	ErrDamaged = errors.New("store: a value is damaged or was not written with this secret")
)

const (
	// sealCheck holds an empty sealed value, by which a wrong key is noticed
	// before anything is written with it.
	sealCheck   = "store/seal"
	sealVersion = 1
	sealHeader  = 1 + chacha20poly1305.NonceSizeX
)

// Seal returns a view of s that encrypts every value with XChaCha20-Poly1305
// and binds it to its key. It fails with [ErrWrongKey] if s was first sealed
// with another key. Closing the result closes s; after an error s stays open.
//
// Keys, sizes and expiry times stay readable, and whoever can write to s can
// still delete a value or put back an older one.
func Seal(ctx context.Context, s Store, key [32]byte) (Store, error) {
	aead, err := chacha20poly1305.NewX(key[:])
	if err != nil {
		return nil, err
	}
	sealed := &sealedStore{s, aead}
	var check []byte
	read := func(r Reader) (err error) {
		check, err = r.Get(sealCheck)
		return err
	}
	if err = s.View(ctx, read); err == nil && check == nil {
		err = s.Update(ctx, func(tx Tx) error {
			if err := read(tx); err != nil || check != nil {
				return err
			}
			check = sealed.seal(nil, sealCheck, nil)
			return tx.Put(sealCheck, check, 0)
		})
	}
	if err == nil {
		_, err = sealed.open(sealCheck, check)
	}
	if errors.Is(err, ErrDamaged) {
		err = ErrWrongKey
	}
	if err != nil {
		return nil, err
	}
	return sealed, nil
}

type sealedStore struct {
	Store
	aead cipher.AEAD
}

func (s *sealedStore) View(ctx context.Context, fn func(Reader) error) error {
	return s.Store.View(ctx, func(r Reader) error { return fn(sealedReader{s, r}) })
}

func (s *sealedStore) Update(ctx context.Context, fn func(Tx) error) error {
	return s.Store.Update(ctx, func(tx Tx) error { return fn(&sealedTx{sealedReader: sealedReader{s, tx}, tx: tx}) })
}

// seal returns the version, a random nonce and the ciphertext, in room if they fit.
func (s *sealedStore) seal(room []byte, key string, value []byte) []byte {
	box := slices.Grow(room[:0], sealHeader+len(value)+s.aead.Overhead())[:sealHeader]
	box[0] = sealVersion
	rand.Read(box[1:])
	return s.aead.Seal(box, box[1:], value, []byte(key))
}

func (s *sealedStore) open(key string, box []byte) ([]byte, error) {
	if len(box) >= sealHeader {
		if box[0] != sealVersion {
			return nil, fmt.Errorf("store: %q is sealed in format %d, and this program reads format %d", key, box[0], sealVersion)
		}
		text := box[sealHeader:]
		if value, err := s.aead.Open(text[:0], box[1:sealHeader], text, []byte(key)); err == nil {
			return value, nil
		}
	}
	return nil, fmt.Errorf("%w: %q", ErrDamaged, key)
}

type sealedReader struct {
	store *sealedStore
	inner Reader
}

func (r sealedReader) Get(key string) ([]byte, error) {
	box, err := r.inner.Get(key)
	if err != nil || box == nil {
		return nil, err
	}
	return r.store.open(key, box)
}

func (r sealedReader) Scan(prefix string, fn func(key string, value []byte) error) error {
	return r.inner.Scan(prefix, func(key string, box []byte) error {
		if key == sealCheck {
			return nil
		}
		value, err := r.store.open(key, box)
		if err != nil {
			return err
		}
		return fn(key, value)
	})
}

type sealedTx struct {
	sealedReader
	tx  Tx
	box []byte // of the last Put, which tx has not kept
}

func (t *sealedTx) Put(key string, value []byte, ttl time.Duration) error {
	t.box = t.store.seal(t.box, key, value)
	return t.tx.Put(key, t.box, ttl)
}

func (t *sealedTx) Delete(key string) error { return t.tx.Delete(key) }

func (t *sealedTx) Expire(prefix string, ttl time.Duration) error { return t.tx.Expire(prefix, ttl) }
