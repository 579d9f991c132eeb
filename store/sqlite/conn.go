package sqlite

import (
	"errors"
	"fmt"

	"github.com/ncruces/go-sqlite3"
)

const (
	applicationID = 0x53746c67 // "Stlg"
	format        = 1

	schema = `
CREATE TABLE entries (key TEXT NOT NULL UNIQUE, expires INTEGER, value BLOB NOT NULL);
CREATE INDEX expiring ON entries (expires) WHERE expires IS NOT NULL;
CREATE TABLE changes (seq INTEGER PRIMARY KEY, keys BLOB NOT NULL);`

	selectHead = `SELECT coalesce(max(seq), 0) FROM changes`
)

// A conn is a connection with its prepared statements, for one goroutine at a time.
type conn struct {
	db    *sqlite3.Conn
	stmts map[string]*sqlite3.Stmt
}

func connect(path string) (*conn, error) {
	db, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return nil, err
	}
	c := &conn{db, map[string]*sqlite3.Stmt{}}
	// Files that outlive the last connection keep their permissions.
	_, err = db.FileControl("main", sqlite3.FCNTL_PERSIST_WAL, true)
	if err = errors.Join(err, db.BusyTimeout(patience)); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// setUp readies the connection for writing, and an empty database for use.
func (c *conn) setUp() error {
	var id, version, tables int64
	err := c.query(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`, func(s *sqlite3.Stmt) error {
		id, version, tables = s.ColumnInt64(0), s.ColumnInt64(1), s.ColumnInt64(2)
		return nil
	})
	switch {
	case err != nil:
		return err
	case tables > 0 && id != applicationID:
		return errors.New("the database belongs to another program")
	case tables > 0 && version != format:
		return fmt.Errorf("the state has format %d, and this program reads format %d", version, format)
	}
	err = c.db.Exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
		PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 8388608`)
	if err != nil || tables > 0 {
		return explain(err)
	}
	return explain(c.db.Exec(fmt.Sprintf(`BEGIN IMMEDIATE; %s PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT`,
		schema, applicationID, format)))
}

// query runs sql, whose args are strings, bytes, int64s or nil, and calls row
// for each result.
func (c *conn) query(sql string, row func(*sqlite3.Stmt) error, args ...any) (err error) {
	s := c.stmts[sql]
	if s == nil {
		if s, _, err = c.db.PrepareFlags(sql, sqlite3.PREPARE_PERSISTENT); err != nil {
			return explain(err)
		}
		c.stmts[sql] = s
	}
	defer func() {
		if failed := errors.Join(s.Reset(), s.ClearBindings()); err == nil {
			err = failed
		}
	}()
	for i, arg := range args {
		switch v := arg.(type) {
		case string:
			err = s.BindText(i+1, v)
		case []byte:
			err = s.BindBlob(i+1, v)
		case int64:
			err = s.BindInt64(i+1, v)
		}
		if err != nil {
			return err
		}
	}
	for s.Step() {
		if err := row(s); err != nil {
			return err
		}
	}
	return explain(s.Err())
}

func (c *conn) exec(sql string, args ...any) error { return c.query(sql, nil, args...) }

func (c *conn) number(sql string) (n int64, err error) {
	err = c.query(sql, func(s *sqlite3.Stmt) error {
		n = s.ColumnInt64(0)
		return nil
	})
	return n, err
}

// rollBack ends any open transaction. Should that fail, so does the next BEGIN.
func (c *conn) rollBack() {
	if !c.db.GetAutocommit() {
		_ = c.exec("ROLLBACK")
	}
}

func (c *conn) close() error {
	if c == nil {
		return nil
	}
	for _, s := range c.stmts {
		s.Close()
	}
	return c.db.Close()
}

// explain names the cause of a failure to grow a file, where SQLite says only "disk I/O error".
func explain(err error) error {
	if errors.Is(err, sqlite3.IOERR_SHMSIZE) || errors.Is(err, sqlite3.IOERR_WRITE) {
		return fmt.Errorf("the state's disk is full, over its quota or failing: %w", err)
	}
	return err
}
