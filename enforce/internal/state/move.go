package state

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
)

// Move copies all that is in the folder to c.Store and c.Log, verifies the log
// there, and marks the folder as left. If it is cut short it can be run again.
func (c *Location) Move(ctx context.Context, progress func(done, total int64)) (*audit.Report, error) {
	if !c.has(storeFile) || c.Store == nil || c.Log == nil {
		return nil, fmt.Errorf("moving needs a store and a log to move to, and a state folder at %q", c.Dir)
	}
	lock, err := c.seizeFolder()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	secret, err := c.ReadSecret()
	if err != nil {
		return nil, fmt.Errorf("the folder's secret: %w", err)
	}
	folder := audit.Dir(c.Dir)
	defer folder.Close()
	if _, err := audit.Key(ctx, folder); err != nil {
		return nil, err // opening would make a log where there is none
	}
	log, err := audit.Open(ctx, folder, audit.Options{Secret: secret.LogKey(), Signer: c.LogKey}) // publishes the journal
	if err != nil {
		return nil, err
	}
	if err := log.Close(); err != nil {
		return nil, err
	}
	mark, err := c.claimTarget(ctx, folder)
	if err != nil {
		return nil, err
	}
	if err := c.copyStore(ctx); err != nil {
		return nil, err
	}
	size, err := audit.Copy(ctx, c.Log, folder, audit.CopyOptions{Kept: true, Progress: progress})
	if err != nil {
		return nil, err
	}
	report, err := audit.Verify(ctx, c.Log, audit.VerifyOptions{Secret: secret.LogKey(), Progress: progress})
	if err != nil {
		return nil, err
	}
	if end, err := folder.Append(ctx, nil, 0, false); err != nil || end != size {
		return nil, cmp.Or(err, errors.New("the folder's log grew meanwhile: copy again"))
	}
	if err := c.markMoved(mark); err != nil {
		return nil, err
	}
	return report, c.Store.Update(ctx, func(tx store.Tx) error { return tx.Delete(movingKey) })
}

var errOccupied = errors.New("the target already holds a state, and two cannot be merged")

// claimTarget marks an empty target, or empties one that an earlier try has
// marked. The mark names the log and the target.
func (c *Location) claimTarget(ctx context.Context, folder audit.Storage) (mark string, err error) {
	key, err := audit.Key(ctx, folder)
	if err != nil {
		return "", err
	}
	origin, _, _ := strings.Cut(key, "+") // which outlasts a change of key
	_, noLog := audit.Key(ctx, c.Log)
	err = c.Store.Update(ctx, func(tx store.Tx) error {
		found, err := tx.Get(movingKey)
		if err != nil {
			return err
		}
		mark = string(found)
		again := strings.HasPrefix(mark, origin+" ")
		if !again {
			mark = origin + " " + rand.Text()
		}
		if err := c.stillHere(); err != nil && !c.movedUnder(mark) {
			return err
		}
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
		}
		for _, key := range stale {
			err = errors.Join(err, tx.Delete(key))
		}
		return errors.Join(err, tx.Put(movingKey, []byte(mark), 0))
	})
	return mark, err
}

// copyStore copies the values as they are sealed.
func (c *Location) copyStore(ctx context.Context) error {
	const batchKeys, batchBytes = 1000, 4 << 20
	size := 0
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
	err := sqlite.Dump(ctx, filepath.Join(c.Dir, storeFile), func(key string, value []byte, ttl time.Duration) error {
		size += len(value)
		puts = append(puts, func(tx store.Tx) error { return tx.Put(key, value, ttl) })
		if len(puts) < batchKeys && size < batchBytes {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}
