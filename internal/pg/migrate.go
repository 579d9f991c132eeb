package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	migrationLock  = 0x53746c67 // "Stlg"
	undefinedTable = "42P01"
	selectFormat   = `SELECT coalesce(max(format), 0) FROM stilegate_formats WHERE part = $1`
)

// Format returns the format of one part of the schema, or 0 if it is not there.
// It comes before any agent does, so its errors say which server they are about.
func Format(ctx context.Context, pool *pgxpool.Pool, part string) (format int, err error) {
	err = Retry(pool, func() error {
		return Send(ctx, pool, func(b *pgx.Batch) { b.Queue(selectFormat, part).QueryRow(Into(&format)) })
	})
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok && answer.Code == undefinedTable {
		return 0, nil
	}
	return format, inFull(err)
}

// Migrate brings a part of the schema to the latest format, where steps[n] leads
// from format n to the next. Any number of nodes may do so at once. If there is
// nothing to do, it needs only the right to read.
func Migrate(ctx context.Context, pool *pgxpool.Pool, part string, steps ...string) error {
	format, err := Format(ctx, pool, part)
	if err != nil || format == len(steps) {
		return err
	}
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = %d; SELECT pg_advisory_xact_lock(%d);
			CREATE TABLE IF NOT EXISTS stilegate_formats (part text, format integer, PRIMARY KEY (part, format))`,
			Patience.Milliseconds(), migrationLock))
		if err != nil {
			return err
		}
		if err := tx.QueryRow(ctx, selectFormat, part).Scan(&format); err != nil {
			return err
		}
		if format > len(steps) {
			return fmt.Errorf("the %s has format %d, and this program reads format %d", part, format, len(steps))
		}
		for _, step := range steps[format:] {
			if _, err := tx.Exec(ctx, step); err != nil {
				return err
			}
			format++
			if _, err := tx.Exec(ctx, `INSERT INTO stilegate_formats VALUES ($1, $2)`, part, format); err != nil {
				return err
			}
		}
		return nil
	})
}
