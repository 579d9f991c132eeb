// Package postgres is the fleet's [audit.Storage]: one log in a PostgreSQL
// database, to which any number of machines append. The database sees no key
// and no content in clear text.
//
// Every failure to use the database is [audit.ErrUnavailable], from which a log
// recovers by itself.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/klauspost/compress/s2"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/internal/pg"
)

const format1 = `
CREATE TABLE stilegate_log_head (one boolean PRIMARY KEY DEFAULT true CHECK (one), size bigint NOT NULL);
CREATE TABLE stilegate_log_turn (one boolean PRIMARY KEY DEFAULT true CHECK (one), turn bigint NOT NULL);
INSERT INTO stilegate_log_head VALUES (true, 0);
INSERT INTO stilegate_log_turn VALUES (true, 0);
CREATE TABLE stilegate_log_journal (next bigint PRIMARY KEY, first bigint NOT NULL, batch bytea NOT NULL);
CREATE TABLE stilegate_log_lanes (lane text PRIMARY KEY, count bigint NOT NULL, first bigint NOT NULL, used timestamptz NOT NULL);
CREATE TABLE stilegate_log_files (name text COLLATE "C" PRIMARY KEY, data bytea NOT NULL);
ALTER TABLE stilegate_log_journal ALTER batch SET STORAGE EXTERNAL;
ALTER TABLE stilegate_log_files ALTER data SET STORAGE EXTERNAL;

CREATE FUNCTION stilegate_log_append(my_lane text, my_count bigint, n bigint, my_batch bytea) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
	place bigint;
BEGIN
	` + pg.Durable + `
	UPDATE stilegate_log_head SET size = size + n WHERE one RETURNING size - n INTO STRICT place;
	INSERT INTO stilegate_log_lanes AS l VALUES (my_lane, my_count, place, now())
	ON CONFLICT (lane) DO UPDATE SET count = my_count, first = place, used = now() WHERE l.count < my_count;
	IF FOUND THEN
		INSERT INTO stilegate_log_journal VALUES (place + n, place, my_batch);
	ELSE -- it has landed before
		UPDATE stilegate_log_head SET size = place WHERE one;
		SELECT first INTO STRICT place FROM stilegate_log_lanes WHERE lane = my_lane;
	END IF;
	RETURN place;
END $$;

CREATE FUNCTION stilegate_log_fence(my_turn bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	` + pg.Durable + `
	IF (SELECT turn FROM stilegate_log_turn WHERE one FOR UPDATE) IS DISTINCT FROM my_turn THEN
		RAISE 'another node has taken over publishing';
	END IF;
END $$;`

type storage struct {
	pool *pgxpool.Pool
	lanes
	updating chan struct{} // holds a token during Update
}

// Open returns the log's storage in the first schema of the pool's search path,
// and makes or migrates its tables if need be. The pool must allow two
// connections or more. Closing the storage leaves the pool open.
func Open(ctx context.Context, pool *pgxpool.Pool) (audit.Storage, error) {
	if pool.Stat().MaxConns() < 2 {
		return nil, errors.New("postgres: the log needs a pool of two connections or more")
	}
	if err := pg.Migrate(ctx, pool, "log", format1); err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &storage{pool: pool, updating: make(chan struct{}, 1)}, nil
}

// send runs statements that are safe to repeat.
func (s *storage) send(ctx context.Context, fill func(*pgx.Batch)) error {
	return unavailable(ctx, pg.Retry(s.pool, func() error { return pg.Send(ctx, s.pool, fill) }))
}

// write is send in a transaction.
func (s *storage) write(ctx context.Context, fill func(*pgx.Batch)) error {
	return s.send(ctx, func(b *pgx.Batch) {
		b.Queue(pg.Begin)
		fill(b)
		b.Queue("COMMIT")
	})
}

// unavailable keeps only the cause's text: a socket that is missing must not
// pass for a file that is.
func unavailable(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return fmt.Errorf("%w: %s", audit.ErrUnavailable, err.Error())
}

func (s *storage) Read(ctx context.Context, name string, buf []byte) ([]byte, error) {
	var data []byte
	err := s.send(ctx, func(b *pgx.Batch) {
		b.Queue(`SELECT (SELECT data FROM stilegate_log_files WHERE name = $1)`, name).QueryRow(pg.Into(&data))
	})
	if err != nil {
		return nil, err
	}
	if data == nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return unpack(buf, data, name)
}

// pack compresses a batch or a file with S2. Entries repeat much of each other,
// and what a byte costs the server is many times what it costs to leave out.
func pack(data []byte) []byte {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	*buf = s2.Encode((*buf)[:cap(*buf)], data)
	return slices.Clone(*buf)
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// maxUnpacked is well above the largest batch or file.
const maxUnpacked = 4 * audit.MaxContent

func unpack(buf, packed []byte, what string) ([]byte, error) {
	n, err := s2.DecodedLen(packed)
	if err == nil && n <= maxUnpacked {
		buf = slices.Grow(buf, n)
		if _, err = s2.Decode(buf[len(buf):len(buf)+n], packed); err == nil {
			return buf[:len(buf)+n], nil
		}
	}
	return nil, fmt.Errorf("%w: %s cannot be decompressed", audit.ErrCorrupt, what)
}

func (s *storage) Close() error { return nil }
