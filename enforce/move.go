package enforce

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
)

// Until a move is complete the target has movingKey, and from then on the folder
// has movedFile. A gate opens neither, since two live copies would each grant
// the whole of every cap, and fork the log.
const (
	movingKey = "store/moving"
	movedFile = "moved"
)

// MoveState copies all that is in the folder c.Dir to c.Store and c.Log, which
// must be empty, and verifies the log there. Then it marks the folder, so that no
// gate opens it again. Gates on the folder must be closed first. If MoveState is
// cut short, run it again. progress may be nil.
func MoveState(ctx context.Context, c Config, progress func(done, total int64)) (*audit.Report, error) {
	if _, err := os.Stat(filepath.Join(c.Dir, storeFile)); err != nil || c.Store == nil || c.Log == nil {
		return nil, fmt.Errorf("moving needs a store and a log to move to, and a state folder at %q", c.Dir)
	}
	secret, err := c.secret()
	if err != nil {
		return nil, fmt.Errorf("the folder's secret: %w", err)
	}
	folder := audit.Dir(c.Dir)
	defer folder.Close()
	if _, err := audit.Key(ctx, folder); err != nil {
		return nil, err // opening would make a log where there is none
	}
	log, err := audit.Open(ctx, folder, audit.Options{Secret: secret.logKey(), Signer: c.LogKey}) // publishes the journal
	if err != nil {
		return nil, err
	}
	if err := log.Close(); err != nil {
		return nil, err
	}
	if err := c.claimTarget(ctx, folder); err != nil {
		return nil, err
	}
	copied, err := c.copyStore(ctx)
	if err != nil {
		return nil, err
	}
	size, err := audit.Copy(ctx, c.Log, folder, audit.CopyOptions{Kept: true, Progress: progress})
	if err != nil {
		return nil, err
	}
	report, err := audit.Verify(ctx, c.Log, audit.VerifyOptions{Secret: secret.logKey(), Progress: progress})
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(c.Dir, movedFile), []byte("This state has moved to a database.\n"), 0o600); err != nil {
		return nil, err
	}
	end, err := folder.Append(ctx, nil, 0, false)
	if err != nil {
		return nil, err
	}
	changed := false
	err = c.dump(ctx, func(key string, value []byte, _ time.Duration) error {
		changed = changed || copied[key] != sha256.Sum256(value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if changed || end != size {
		return nil, errors.New("a gate is still using the folder: stop it, and copy again")
	}
	return report, c.Store.Update(ctx, func(tx store.Tx) error { return tx.Delete(movingKey) })
}

var errOccupied = errors.New("the target already holds a state, and two cannot be merged")

// claimTarget marks an empty target, or empties one that an earlier try has marked.
func (c *Config) claimTarget(ctx context.Context, folder audit.Storage) error {
	key, err := audit.Key(ctx, folder)
	if err != nil {
		return err
	}
	_, noLog := audit.Key(ctx, c.Log)
	return c.Store.Update(ctx, func(tx store.Tx) error {
		mark, err := tx.Get(movingKey)
		if err != nil {
			return err
		}
		again := string(mark) == key
		var stale []string
		err = tx.Scan("", func(key string, _ []byte) error {
			if stale = append(stale, key); !again {
				return errOccupied
			}
			return nil
		})
		switch {
		case err != nil || again:
		case noLog == nil:
			err = errOccupied
		case !errors.Is(noLog, audit.ErrNoLog):
			err = noLog
		default:
			err = c.stillHere()
		}
		for _, key := range stale {
			err = errors.Join(err, tx.Delete(key))
		}
		return errors.Join(err, tx.Put(movingKey, []byte(key), 0))
	})
}

func (c *Config) dump(ctx context.Context, fn func(key string, value []byte, ttl time.Duration) error) error {
	return sqlite.Dump(ctx, filepath.Join(c.Dir, storeFile), fn)
}

// copyStore copies the values as they are sealed, and returns their hashes.
func (c *Config) copyStore(ctx context.Context) (map[string][sha256.Size]byte, error) {
	const batchKeys, batchBytes = 1000, 4 << 20
	copied, size := map[string][sha256.Size]byte{}, 0
	var puts []func(store.Tx) error
	flush := func() error {
		defer func() { puts, size = nil, 0 }()
		return c.Store.Update(ctx, func(tx store.Tx) (err error) {
			for _, put := range puts {
				err = errors.Join(err, put(tx))
			}
			return err
		})
	}
	err := c.dump(ctx, func(key string, value []byte, ttl time.Duration) error {
		copied[key], size = sha256.Sum256(value), size+len(value)
		puts = append(puts, func(tx store.Tx) error { return tx.Put(key, value, ttl) })
		if len(puts) < batchKeys && size < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return nil, err
	}
	return copied, flush()
}

// stillHere refuses a folder whose state has moved.
func (c *Config) stillHere() error {
	if _, err := os.Stat(filepath.Join(c.Dir, movedFile)); err == nil {
		return fmt.Errorf("the state in %s has moved to a database: name that instead", c.Dir)
	}
	return nil
}

// settled refuses a state that has moved away, or has not wholly arrived.
func (c *Config) settled(ctx context.Context) error {
	if c.Store == nil {
		return c.stillHere()
	}
	return c.Store.View(ctx, func(r store.Reader) error {
		mark, err := r.Get(movingKey)
		if mark != nil {
			return errors.New("copying a state to this store was cut short: run it again")
		}
		return err
	})
}
