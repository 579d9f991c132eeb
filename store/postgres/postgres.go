// Package postgres is the fleet's [store.Store]: one PostgreSQL database that
// any number of machines share.
//
// An update reads from a snapshot and keeps its writes in memory. One call to
// the server then checks that what it read still stands, and writes. Each
// commit has a number and a list of its keys, which every node follows: woken by
// LISTEN, and polling in case no notice comes.
package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stilegate/stilegate/internal/pg"
	"github.com/stilegate/stilegate/store"
)

const (
	// MaxStale is the age at which a node's view is too old to decide on: Sync
	// then asks the server, and fails if it gets no answer.
	MaxStale = time.Second

	maxKey, maxValue = 2048, 64 << 20
)

type database struct {
	feed
	pool *pgxpool.Pool

	commits, catchUps chan *request
	alone             chan struct{} // holds a token while an update keeps all others out

	alive   context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Exists reports whether the database holds a store that has been written to,
// and not just its tables. It changes nothing.
func Exists(ctx context.Context, pool *pgxpool.Pool) (written bool, err error) {
	format, err := pg.Format(ctx, pool, part)
	if format > 0 {
		err = pg.Send(ctx, pool, func(b *pgx.Batch) { b.Queue(`SELECT seq > 0 FROM stilegate_head`).QueryRow(pg.Into(&written)) })
	}
	return written, failure(err)
}

// Open returns the store in the first schema of the pool's search path, and
// makes or migrates its tables if need be. It takes one connection out of the
// pool to listen on. Close the store before the pool. A key has at most
// 2,048 bytes, and a value 64 MiB.
func Open(ctx context.Context, pool *pgxpool.Pool) (store.Store, error) {
	if err := pg.Migrate(ctx, pool, part, format1); err != nil {
		return nil, failure(err)
	}
	db := &database{pool: pool, commits: make(chan *request), catchUps: make(chan *request), alone: make(chan struct{}, 1)}
	if err := db.startFeed(ctx, pool); err != nil {
		return nil, failure(err)
	}
	db.alive, db.stop = context.WithCancel(context.Background())
	db.workers.Go(db.follow)
	db.workers.Go(func() { db.serve(db.commits, func(group []*request) error { return db.commit(pool, group) }) })
	db.workers.Go(func() {
		db.serve(db.catchUps, func([]*request) error {
			return pg.Retry(pool, func() error { return db.fetch(db.alive, pool) })
		})
	})
	return db, nil
}

func failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("postgres: %w", err)
}

func (db *database) usable(ctx context.Context) error {
	if db.alive.Err() != nil {
		return store.ErrClosed
	}
	return ctx.Err()
}

func (db *database) View(ctx context.Context, fn func(store.Reader) error) error {
	if err := db.usable(ctx); err != nil {
		return err
	}
	t := &txn{ctx: ctx, pool: db.pool}
	defer t.release()
	return fn(struct{ store.Reader }{t})
}

// Close leaves the pool open.
func (db *database) Close() error {
	db.stop()
	db.workers.Wait()
	db.closed.Store(true)
	return nil
}
