package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/ncruces/go-sqlite3"
)

// Dump calls fn with each entry of the database at path, in key order and from
// one snapshot, until fn returns an error. ttl is as for a Put.
func Dump(ctx context.Context, path string, fn func(key string, value []byte, ttl time.Duration) error) error {
	s, err := Open(path)
	if err != nil {
		return err
	}
	now := time.Now().UnixMicro()
	err = s.(*database).writer.query(`SELECT key, value, coalesce(expires - ?1, 0) FROM entries WHERE true`+live+` ORDER BY key`, func(row *sqlite3.Stmt) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return fn(row.ColumnText(0), row.ColumnBlob(1, []byte{}), time.Duration(row.ColumnInt64(2))*time.Microsecond)
	}, now)
	return errors.Join(err, s.Close())
}
