// Package pg is what the store and the log on PostgreSQL share.
package pg

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Patience bounds each exchange with the server, so that a connection that has
// gone silent holds nobody for long.
const Patience = 10 * time.Second

// Begin starts a transaction that waits for locks and then sees what their
// holders wrote, whatever the database's default.
const Begin = "BEGIN ISOLATION LEVEL READ COMMITTED"

// Durable is PL/pgSQL that makes the transaction wait for the disk even where
// the database's default does not. A stronger setting stays.
const Durable = `IF current_setting('synchronous_commit') = 'off' THEN PERFORM set_config('synchronous_commit', 'on', true); END IF;`

// A Sender is a pool or a connection.
type Sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// Send runs the statements that fill queues, in one round trip. Its errors can
// be shown to an agent: they name no host, user or database.
func Send(ctx context.Context, to Sender, fill func(*pgx.Batch)) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var b pgx.Batch
	fill(&b)
	return discreet(to.SendBatch(ctx, &b).Close())
}

// Into returns what scans a statement's one row.
func Into(values ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(values...) }
}

// Retry repeats what is safe to repeat while it meets connections that were cut
// as they lay in the pool.
func Retry(pool *pgxpool.Pool, try func() error) error {
	err := try()
	for left := pool.Stat().TotalConns() + 1; left > 0 && wasCut(err); left-- {
		err = try()
	}
	return err
}

func wasCut(err error) bool {
	if _, refused := errors.AsType[*pgconn.ConnectError](err); refused || err == nil {
		return false
	}
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		return strings.HasPrefix(answer.Code, "57P") // the server ended the session
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// Hold returns a connection on which the statements of fill have begun a
// transaction. End it with [Release].
func Hold(ctx context.Context, pool *pgxpool.Pool, fill func(*pgx.Batch)) (conn *pgxpool.Conn, err error) {
	err = Retry(pool, func() error {
		ctx, cancel := context.WithTimeout(ctx, Patience)
		defer cancel()
		if conn, err = pool.Acquire(ctx); err != nil {
			return discreet(err)
		}
		if err = Send(ctx, conn, fill); err != nil {
			Release(conn)
			conn = nil
		}
		return err
	})
	return conn, err
}

// Release ends any transaction, and gives the connection back. The pool drops
// one for which that failed.
func Release(conn *pgxpool.Conn) {
	if conn.Conn().PgConn().TxStatus() != 'I' {
		_ = Send(context.Background(), conn, func(b *pgx.Batch) { b.Queue("ROLLBACK") })
	}
	conn.Release()
}
