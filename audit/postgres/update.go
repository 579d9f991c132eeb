package postgres

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/internal/pg"
)

const (
	// The server takes the lock from a node that has been silent for this long.
	tryLock = `SELECT pg_try_advisory_xact_lock('stilegate_log_turn'::regclass::oid::bigint)
		FROM set_config('idle_in_transaction_session_timeout', '5s', true)`
	flushAt = 1 << 20 // bytes
)

// Update queues for a lock, which a node can lose without knowing. What keeps
// the log from forking is the turn: each write checks that no node has taken a
// later one.
func (s *storage) Update(ctx context.Context, fn func(audit.Tx) error) error {
	select {
	case s.updating <- struct{}{}:
		defer func() { <-s.updating }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lock, err := s.lock(ctx)
	if err != nil {
		return unavailable(ctx, err)
	}
	defer pg.Release(lock)
	t := &turn{ctx: ctx, storage: s, lock: lock}
	err = s.write(ctx, func(b *pgx.Batch) {
		b.Queue(`UPDATE stilegate_log_turn SET turn = turn + 1 WHERE one RETURNING turn`).QueryRow(pg.Into(&t.number))
	})
	if err != nil {
		return err
	}
	if t.number%1024 == 0 {
		t.queue(`DELETE FROM stilegate_log_lanes WHERE used < now() - interval '30 days'`)
	}
	if err = fn(t); err != nil {
		// What looked like damage may have been the work of a later turn.
		t.queued = nil
		return cmp.Or(t.flush(), err)
	}
	if len(t.queued) == 0 {
		return nil
	}
	return t.flush()
}

func (s *storage) lock(ctx context.Context) (*pgxpool.Conn, error) {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		var mine bool
		conn, err := pg.Hold(ctx, s.pool, func(b *pgx.Batch) {
			b.Queue(pg.Begin)
			b.Queue(tryLock).QueryRow(pg.Into(&mine))
		})
		if err != nil || mine {
			return conn, err
		}
		pg.Release(conn)
		select {
		case <-time.After(rand.N(pause)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// A turn is one Update. It gathers writes, and sends them together.
type turn struct {
	ctx     context.Context
	storage *storage
	lock    *pgxpool.Conn
	number  int64

	queued []statement
	size   int
}

type statement struct {
	sql  string
	args []any
}

func (t *turn) queue(sql string, args ...any) { t.queued = append(t.queued, statement{sql, args}) }

func (t *turn) flush() error {
	queued := t.queued
	t.queued, t.size = nil, 0
	return t.storage.write(t.ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT stilegate_log_fence($1)`, t.number)
		for _, s := range queued {
			b.Queue(s.sql, s.args...)
		}
	})
}

func (t *turn) Put(name string, data []byte) error {
	data = pack(data)
	t.queue(`INSERT INTO stilegate_log_files VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET data = excluded.data`, name, data)
	if t.size += len(data); t.size < flushAt {
		return nil
	}
	// A long turn keeps the lock by showing signs of life. Whether it still has it is for the fence to say.
	_ = pg.Send(t.ctx, t.lock, func(b *pgx.Batch) { b.Queue("SELECT") })
	return t.flush()
}

func (t *turn) Commit(name string, data []byte) error {
	if err := t.Put(name, data); err != nil {
		return err
	}
	return t.flush()
}

func (t *turn) RemoveAll(name string) error {
	t.queue(`DELETE FROM stilegate_log_files WHERE name = $1 OR name >= $2 AND name < $3`, name, name+"/", name+"0")
	return nil
}

func (t *turn) Trim(end int64) error {
	t.queue(`DELETE FROM stilegate_log_journal WHERE next <= $1`, end)
	t.queue(`UPDATE stilegate_log_head SET size = $1 WHERE one AND size < $1`, end)
	return t.flush()
}

func (t *turn) Seal() (int64, error) { return t.storage.Append(t.ctx, nil, 0, true) }
