package sqlite

import (
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// A txn is what one View or Update sees.
type txn struct {
	conn    *conn
	now     time.Time
	changed []string
	wrote   bool
	// failed is the first error of the database. SQLite may have rolled back,
	// so that a further statement would commit by itself.
	failed error
}

const live = ` AND (expires IS NULL OR expires > ?1)`

func (t *txn) query(sql string, row func(*sqlite3.Stmt) error, args ...any) error {
	if t.failed != nil {
		return t.failed
	}
	var stopped error
	err := t.conn.query(sql, func(s *sqlite3.Stmt) error {
		stopped = row(s)
		return stopped
	}, args...)
	if stopped == nil {
		t.failed = err
	}
	return err
}

func (t *txn) write(sql string, args ...any) error {
	t.wrote = true
	return t.query(sql, nil, args...)
}

func (t *txn) Get(key string) (value []byte, err error) {
	err = t.query(`SELECT value FROM entries WHERE key = ?2`+live, func(s *sqlite3.Stmt) error {
		value = s.ColumnBlob(0, []byte{})
		return nil
	}, t.now.UnixMicro(), key)
	return value, err
}

func (t *txn) Scan(prefix string, fn func(key string, value []byte) error) error {
	return t.query(`SELECT key, value FROM entries WHERE key >= ?2 AND key < ?3`+live+` ORDER BY key`, func(s *sqlite3.Stmt) error {
		return fn(s.ColumnText(0), s.ColumnBlob(1, []byte{}))
	}, t.now.UnixMicro(), prefix, after(prefix))
}

func (t *txn) Put(key string, value []byte, ttl time.Duration) error {
	if len(value) > maxValue {
		return fmt.Errorf("sqlite: the value of %q has %d bytes, and the limit is %d", key, len(value), maxValue)
	}
	if value == nil {
		value = []byte{}
	}
	t.changed = append(t.changed, key)
	return t.write(`INSERT INTO entries VALUES (?, ?, ?)
		ON CONFLICT (key) DO UPDATE SET expires = excluded.expires, value = excluded.value`, key, t.expiry(ttl), value)
}

func (t *txn) Delete(key string) error {
	t.changed = append(t.changed, key)
	return t.write(`DELETE FROM entries WHERE key = ?`, key)
}

func (t *txn) Expire(prefix string, ttl time.Duration) error {
	return t.write(`UPDATE entries SET expires = ?4 WHERE key >= ?2 AND key < ?3`+live,
		t.now.UnixMicro(), prefix, after(prefix), t.expiry(ttl))
}

func (t *txn) expiry(ttl time.Duration) any {
	if ttl == 0 {
		return nil
	}
	return t.now.Add(ttl).UnixMicro()
}

// after returns the least SQL value above all text that starts with prefix.
func after(prefix string) any {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] < 0xff {
			return string(append([]byte(prefix[:i]), prefix[i]+1))
		}
	}
	return []byte{} // blobs sort after text
}
