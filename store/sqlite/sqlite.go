// Package sqlite is the embedded [store.Store]: one SQLite database that the
// processes of one machine share. It needs no cgo and registers no driver.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/stilegate/stilegate/store"
)

const (
	maxValue   = 64 << 20
	maxReaders = 4
	// patience bounds the wait for a process that has stopped while writing.
	patience = 30 * time.Second
)

type database struct {
	feed
	path    string
	closed  chan struct{}
	closing sync.Once
	polling sync.WaitGroup

	readers chan *conn // nil until first used

	writer  *conn
	writing chan struct{} // holds a token while a batch is open
	handoff chan *batch
	// Writers pass through turn to take lock. So a process that has just
	// written queues behind one that waits, which SQLite's retries cannot ensure.
	turn, lock *flock.Flock
}

// Open opens the database at path. If need be it makes the database and its
// folder, for their owner alone. Beside it lie files whose names start with
// path and a hyphen. It must be on a local disk, as its users share memory.
// A value has at most 64 MiB.
func Open(path string) (store.Store, error) {
	db := &database{
		closed:  make(chan struct{}),
		readers: make(chan *conn, maxReaders),
		writing: make(chan struct{}, 1),
		handoff: make(chan *batch),
	}
	if err := db.open(path); err != nil {
		return nil, errors.Join(fmt.Errorf("sqlite: open %s: %w", path, err), db.writer.close())
	}
	for range maxReaders {
		db.readers <- nil
	}
	db.polling.Go(db.poll)
	return db, nil
}

func (db *database) open(path string) (err error) {
	if db.path, err = create(path); err != nil {
		return err
	}
	db.turn, db.lock = flock.New(db.path+"-turn"), flock.New(db.path+"-lock")
	db.writing <- struct{}{}
	if err := db.lockOthersOut(context.Background()); err != nil {
		return err
	}
	defer db.letOthersIn()
	if db.writer, err = connect(db.path); err != nil {
		return err
	}
	if err := db.writer.setUp(); err != nil {
		return err
	}
	head, err := db.writer.number(selectHead)
	if err != nil {
		return err
	}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Chmod(db.path+suffix, 0o600); err != nil {
			return err
		}
	}
	return db.startFeed(head)
}

// create makes sure that the file exists, and returns the one name by which
// all processes know it.
func create(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	f.Close()
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (db *database) usable(ctx context.Context) error {
	select {
	case <-db.closed:
		return store.ErrClosed
	default:
		return ctx.Err()
	}
}

func (db *database) View(ctx context.Context, fn func(store.Reader) error) (err error) {
	if err := db.usable(ctx); err != nil {
		return err
	}
	var c *conn
	select {
	case c = <-db.readers:
	case <-db.closed:
		return store.ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { db.readers <- c }()
	if c == nil {
		if c, err = connect(db.path); err != nil {
			return err
		}
	}
	if err := c.exec("BEGIN"); err != nil {
		return err
	}
	defer c.rollBack()
	return fn(struct{ store.Reader }{&txn{conn: c, now: time.Now()}})
}

// Close waits for the transactions that have begun.
func (db *database) Close() (err error) {
	db.closing.Do(func() {
		close(db.closed)
		db.polling.Wait()
		db.writing <- struct{}{}
		for range maxReaders {
			err = errors.Join(err, (<-db.readers).close())
		}
		err = errors.Join(err, db.stopFeed(), db.writer.close())
	})
	return err
}
