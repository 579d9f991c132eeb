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
	"errors"
	"fmt"
	"io/fs"
	"strings"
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
	// MaxKey is the size of the longest key, in bytes.
	MaxKey = 2048
	// MaxValue is the size of the largest value, in bytes.
	MaxValue = 64 << 20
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

// Connect returns a pool for a URL or a string of settings, as pgx reads them.
// Its errors never hold the password.
func Connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	// With one of these in a password, the rest of it would pass for the host.
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "/?#@") {
		return nil, errors.New("postgres: the URL is ambiguous: in a name or password, write @ as %40, / as %2F, ? as %3F and # as %23")
	}
	config, err := pgxpool.ParseConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("postgres: a file that the settings name cannot be read: %w", file)
	}
	if err != nil {
		return nil, errors.New("postgres: the URL or one of its settings is not valid: write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with % as %25")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = pg.Patience
	}
	return pgxpool.NewWithConfig(ctx, config)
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
// pool to listen on. Close the store before the pool.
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
