// Package store is the small interface to all state that must outlive a
// process, such as spending and labels: an ordered, transactional key-value map
// that tells its users of changes.
//
// Keys are plain text with slashes, and never hold an agent's content.
package store

import (
	"context"
	"time"
)

// A Store is safe for use by many goroutines, and its data by many processes.
type Store interface {
	// View runs fn on one consistent snapshot.
	View(ctx context.Context, fn func(Reader) error) error

	// Update runs fn as one serializable transaction, which is durable when
	// Update returns nil and is dropped if fn returns an error. A store may run
	// fn more than once. After any other error the transaction may have landed.
	Update(ctx context.Context, fn func(Tx) error) error

	// Watch calls changed with each key under prefix that anyone writes or
	// deletes from now on, until stop is called: before Update returns if it is
	// this handle's, and else soon after the commit.
	// An empty key means that changes were missed, so that any key may be new.
	// changed must be quick and must not use the store.
	Watch(prefix string, changed func(key string)) (stop func())

	// CatchUp returns once watchers have been told of every Update that
	// returned, in any process, before CatchUp was called.
	CatchUp(ctx context.Context) error

	// Sync is CatchUp for every decision: with nothing new it costs no lock,
	// allocation or I/O. For that, a store across a network may leave out the
	// latest updates, up to an age that it states. It fails rather than lag more.
	Sync(ctx context.Context) error

	// Now returns the time on the store's own clock, which all its users share.
	// It costs no lock, allocation or I/O.
	Now() time.Time

	// Close releases the store. Every later call fails.
	Close() error
}

// A Reader reads within a transaction. The caller owns the values it gets.
type Reader interface {
	// Get returns a key's value, or nil if it is absent or has expired.
	Get(key string) ([]byte, error)

	// Scan calls fn for the keys under prefix in byte order, until fn returns
	// an error. fn must not use the transaction.
	Scan(prefix string, fn func(key string, value []byte) error) error
}

// A Tx reads and writes within a transaction, and sees its own writes.
type Tx interface {
	Reader

	// Put stores a copy of value. It expires after ttl on the store's own clock, or
	// never if ttl is 0.
	Put(key string, value []byte, ttl time.Duration) error

	// Delete removes a key, if it is there.
	Delete(key string) error

	// Expire gives every key now under prefix a new ttl, as in Put. Watchers
	// are not told.
	Expire(prefix string, ttl time.Duration) error
}
