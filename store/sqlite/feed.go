package sqlite

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
	"github.com/ncruces/go-sqlite3"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/internal/watch"
)

const (
	pollEvery = 10 * time.Millisecond
	// keptChanges is how many commits a process may lag before it misses some.
	keptChanges = 2048
)

// A feed tells watchers of commits. Each commit has a number and a row in the
// table of changes, and the newest number is in memory that all processes map.
type feed struct {
	shared   *counters
	told     atomic.Int64 // the last commit that watchers know of; -1 once closed
	watchers watch.List

	telling sync.Mutex
	changes *conn // nil until first used
}

// counters is the layout of the file "-sync". Only the lock's holder writes it.
type counters struct {
	begun atomic.Int64 // set before a commit, in case its process dies just after
	done  atomic.Int64 // set before its Update returns
}

func (db *database) startFeed(head int64) error {
	f, err := os.OpenFile(db.path+"-sync", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	const size = int(unsafe.Sizeof(counters{}))
	// Written, not truncated: on a full disk, touching a hole would crash.
	if _, err := f.WriteAt([]byte{format}, int64(size)); err != nil {
		return err
	}
	memory, err := mmap.MapRegion(f, size, mmap.RDWR, 0, 0)
	if err != nil {
		return err
	}
	// Sync takes no lock, so Close cannot know when unmapping is safe.
	runtime.AddCleanup(db, func(m mmap.MMap) { _ = m.Unmap() }, memory)
	db.shared = (*counters)(unsafe.Pointer(&memory[0]))
	db.shared.begun.Store(head)
	db.shared.done.Store(head)
	db.told.Store(head)
	return nil
}

func (db *database) stopFeed() error {
	db.telling.Lock()
	defer db.telling.Unlock()
	db.told.Store(-1)
	return db.changes.close()
}

func (db *database) Watch(prefix string, changed func(key string)) (stop func()) {
	// Spare the new watcher what is past. If this fails, it hears too much.
	_ = db.Sync(context.Background())
	return db.watchers.Add(prefix, changed)
}

func (db *database) Sync(context.Context) error {
	if done := db.shared.done.Load(); done > db.told.Load() {
		return db.catchUp(done)
	}
	return nil
}

func (db *database) CatchUp(ctx context.Context) error { return db.Sync(ctx) }

func (db *database) Now() time.Time { return time.Now() }

func (db *database) poll() {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-db.closed:
			return
		case <-ticker.C:
			_ = db.catchUp(db.shared.begun.Load()) // Sync reports a lasting failure
		}
	}
}

// announce adds the changed keys to the open transaction, and returns its number.
func (db *database) announce(changed []string) (int64, error) {
	keys := []byte{}
	for _, key := range changed {
		keys = append(binary.AppendUvarint(keys, uint64(len(key))), key...)
	}
	if err := db.writer.exec(`INSERT INTO changes (keys) VALUES (?)`, keys); err != nil {
		return 0, err
	}
	seq := db.writer.db.LastInsertRowID()
	db.shared.begun.Store(seq)
	if seq%256 == 0 {
		return seq, db.writer.exec(`DELETE FROM changes WHERE seq <= ?`, seq-keptChanges)
	}
	return seq, nil
}

// publish makes a commit of this process known.
func (db *database) publish(seq int64, changed []string) {
	db.telling.Lock()
	if db.told.Load() == seq-1 {
		db.watchers.Tell(changed)
		db.told.Store(seq)
	}
	db.telling.Unlock()
	db.shared.done.Store(seq)
	_ = db.catchUp(seq) // Sync reports a lasting failure
}

// catchUp tells watchers of all commits, unless they know of number seq.
func (db *database) catchUp(seq int64) (err error) {
	db.telling.Lock()
	defer db.telling.Unlock()
	switch told := db.told.Load(); {
	case told < 0:
		return store.ErrClosed
	case told >= seq:
		return nil
	case db.changes == nil:
		if db.changes, err = connect(db.path); err != nil {
			return err
		}
	}
	return db.changes.query(`SELECT seq, keys FROM changes WHERE seq > ? ORDER BY seq`, func(s *sqlite3.Stmt) error {
		if s.ColumnInt64(0) != db.told.Load()+1 {
			db.watchers.Missed()
		}
		var changed []string
		for keys := s.ColumnRawBlob(1); len(keys) > 0; {
			size, n := binary.Uvarint(keys)
			if n <= 0 || size > uint64(len(keys)-n) {
				return errors.New("sqlite: the table of changes is damaged")
			}
			changed, keys = append(changed, string(keys[n:][:size])), keys[n:][size:]
		}
		db.watchers.Tell(changed)
		db.told.Store(s.ColumnInt64(0))
		return nil
	}, db.told.Load())
}
