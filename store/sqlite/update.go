package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/store"
)

// maxBatch bounds how long one process keeps the others waiting.
const maxBatch = 64

// A batch is one SQLite transaction that concurrent Updates pass from hand to
// hand, each in a savepoint, so that they share one flush to disk.
type batch struct {
	updates int
	changed []string
	wrote   bool
	err     error
	done    chan struct{}
}

func (db *database) Update(ctx context.Context, fn func(store.Tx) error) (err error) {
	b, err := db.join(ctx)
	if err != nil {
		return err
	}
	b.updates++
	tx, keep := &txn{conn: db.writer, now: time.Now()}, false
	defer func() { // also when fn panics
		if keep {
			b.changed, b.wrote = append(b.changed, tx.changed...), b.wrote || tx.wrote
		} else {
			_ = tx.query("ROLLBACK TO one", nil) // kept in tx.failed
		}
		b.err = tx.query("RELEASE one", nil)
		db.passOn(b)
		// Even a refusal by fn rests on earlier writes of the batch.
		<-b.done
		err = cmp.Or(b.err, err)
	}()
	if err = tx.query("SAVEPOINT one", nil); err == nil {
		err = fn(tx)
	}
	keep = err == nil
	return err
}

// join takes over the open batch, or starts one.
func (db *database) join(ctx context.Context) (*batch, error) {
	if err := db.usable(ctx); err != nil {
		return nil, err
	}
	select {
	case b := <-db.handoff:
		return b, nil
	case db.writing <- struct{}{}:
	case <-db.closed:
		return nil, store.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(patience):
		return nil, errStuck
	}
	if err := db.lockOthersOut(ctx); err != nil {
		return nil, err
	}
	if err := db.writer.exec("BEGIN IMMEDIATE"); err != nil {
		db.letOthersIn()
		return nil, err
	}
	return &batch{done: make(chan struct{})}, nil
}

// passOn gives the batch to an Update that waits, or else ends it.
func (db *database) passOn(b *batch) {
	if b.err == nil && b.updates < maxBatch {
		select {
		case db.handoff <- b:
			return
		default:
		}
	}
	defer close(b.done)
	defer db.letOthersIn()
	defer db.writer.rollBack()
	if b.err == nil && b.wrote {
		b.err = db.commit(b.changed)
	}
}

func (db *database) commit(changed []string) error {
	// Each commit sweeps more than it can add, so expired entries cannot pile up.
	err := db.writer.exec(`DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries WHERE expires <= ? LIMIT ?)`,
		time.Now().UnixMicro(), int64(64+len(changed)))
	if err != nil {
		return err
	}
	seq, err := db.announce(changed)
	if err != nil {
		return err
	}
	if err := db.writer.exec("COMMIT"); err != nil {
		return err
	}
	db.publish(seq, changed)
	return nil
}

var errStuck = fmt.Errorf("sqlite: another writer has held the state for %v", patience)

// lockOthersOut takes the lock between processes. The caller has put the token
// in db.writing, and after an error no longer has it.
func (db *database) lockOthersOut(ctx context.Context) error {
	locked, err := db.turn.TryLock()
	if locked {
		if locked, err = db.lock.TryLock(); locked {
			err = db.turn.Unlock()
		}
	}
	if err == nil && !locked {
		// A wait for a file lock cannot be cancelled, so it gets a goroutine.
		ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
		defer cancel()
		result, gaveUp := make(chan error), make(chan struct{})
		go func() {
			err := db.turn.Lock()
			if err == nil {
				err = errors.Join(db.lock.Lock(), db.turn.Unlock())
			}
			select {
			case result <- err:
			case <-gaveUp:
				db.letOthersIn()
			}
		}()
		select {
		case err = <-result:
		case <-ctx.Done():
			close(gaveUp)
			return context.Cause(ctx)
		}
	}
	if err != nil {
		db.letOthersIn()
	}
	return err
}

func (db *database) letOthersIn() {
	db.lock.Close()
	db.turn.Close()
	<-db.writing
}
