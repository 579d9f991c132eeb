package postgres

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/stilegate/stilegate/internal/pg"
)

const (
	page       = 512
	selectSpan = `SELECT key, value, version FROM stilegate_entries
		WHERE key >= $1 AND key < $2 AND coalesce(expires > now(), true) ORDER BY key LIMIT 512`
)

// A txn is what one View or Update sees. It takes a connection at its first read.
type txn struct {
	ctx    context.Context
	pool   *pgxpool.Pool
	conn   *pgxpool.Conn
	failed error // the first failure to read

	checks, expiries []step
	writes           map[string]step
}

type step struct {
	kind       int16
	key, value []byte
	n, version int64
}

type row struct {
	Key, Value []byte
	Version    int64
}

func (t *txn) release() {
	if t.conn != nil {
		pg.Release(t.conn)
		t.conn = nil
	}
}

// read returns the first page of a span, notes what it saw for the commit to
// check, and returns where the page ends.
func (t *txn) read(from, to []byte) (rows []row, end []byte, err error) {
	query := func(b *pgx.Batch) {
		b.Queue(selectSpan, from, to).Query(func(r pgx.Rows) (err error) {
			rows, err = pgx.CollectRows(r, func(r pgx.CollectableRow) (e row, err error) {
				err = r.Scan(&e.Key, &e.Value, &e.Version)
				return e, err
			})
			return err
		})
	}
	switch {
	case t.failed != nil:
	case t.conn != nil:
		t.failed = pg.Send(t.ctx, t.conn, query)
	default:
		t.conn, t.failed = pg.Hold(t.ctx, t.pool, func(b *pgx.Batch) {
			b.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
			query(b)
		})
	}
	if t.failed != nil {
		return nil, nil, failure(t.failed)
	}
	if len(rows) == page {
		to = successor(string(rows[page-1].Key))
	}
	check := step{kind: stepCheck, key: from, value: to, n: int64(len(rows))}
	for _, r := range rows {
		check.version = max(check.version, r.Version)
	}
	t.checks = append(t.checks, check)
	return rows, to, nil
}

func (t *txn) Get(key string) ([]byte, error) {
	if w, ok := t.writes[key]; ok {
		return bytes.Clone(w.value), nil
	}
	rows, _, err := t.read([]byte(key), successor(key))
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0].Value, nil
}

func (t *txn) Scan(prefix string, fn func(key string, value []byte) error) error {
	for from, to := []byte(prefix), after(prefix); bytes.Compare(from, to) < 0; {
		rows, end, err := t.read(from, to)
		if err != nil {
			return err
		}
		seen := map[string][]byte{}
		for _, r := range rows {
			seen[string(r.Key)] = r.Value
		}
		for key, w := range t.writes {
			if key >= string(from) && key < string(end) {
				seen[key] = bytes.Clone(w.value)
			}
		}
		for _, key := range slices.Sorted(maps.Keys(seen)) {
			if seen[key] == nil {
				continue
			}
			if err := fn(key, seen[key]); err != nil {
				return err
			}
		}
		from = end
	}
	return nil
}

func (t *txn) Put(key string, value []byte, ttl time.Duration) error {
	if len(key) > maxKey || len(value) > maxValue {
		return fmt.Errorf("postgres: the key %.80q has %d bytes and its value %d, and the limits are %d and %d", key, len(key), len(value), maxKey, maxValue)
	}
	t.writes[key] = step{kind: stepPut, key: []byte(key), value: append([]byte{}, value...), n: micros(ttl)}
	return nil
}

func (t *txn) Delete(key string) error {
	t.writes[key] = step{kind: stepDelete, key: []byte(key)}
	return nil
}

func (t *txn) Expire(prefix string, ttl time.Duration) error {
	t.expiries = append(t.expiries, step{kind: stepExpire, key: []byte(prefix), value: after(prefix), n: micros(ttl)})
	for key, w := range t.writes {
		if strings.HasPrefix(key, prefix) {
			w.n = micros(ttl)
			t.writes[key] = w
		}
	}
	return nil
}

// steps returns what to commit, or nil if nothing was written.
func (t *txn) steps() []step {
	if len(t.writes)+len(t.expiries) == 0 {
		return nil
	}
	return slices.Concat(t.checks, t.expiries, slices.Collect(maps.Values(t.writes)), []step{{kind: stepEnd}})
}

// micros rounds up, since 0 means never.
func micros(ttl time.Duration) int64 {
	if ttl > 0 {
		return max(ttl.Microseconds(), 1)
	}
	return ttl.Microseconds()
}

func successor(key string) []byte { return append([]byte(key), 0) }

// after returns the least bytes above all keys that start with prefix.
func after(prefix string) []byte {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			return append([]byte(prefix[:i]), prefix[i]+1)
		}
	}
	return bytes.Repeat([]byte{0xff}, maxKey+1)
}
