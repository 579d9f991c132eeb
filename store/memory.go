package store

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/stilegate/stilegate/store/internal/watch"
)

// ErrClosed is what a store returns after Close.
var ErrClosed = errors.New("store: closed")

// NewMemory returns a store that lives in this process and ends with it.
func NewMemory() Store {
	m := &memory{}
	m.rows.Store(btree.NewMap[string, row](8))
	return m
}

// memory publishes each transaction as a new copy-on-write tree, so readers
// take no lock.
type memory struct {
	rows     atomic.Pointer[btree.Map[string, row]] // nil once closed
	watchers watch.List

	writer     sync.Mutex
	untilSweep int // writes
}

type row struct {
	value   []byte
	expires time.Time // zero for never
}

func (m *memory) begin(ctx context.Context) (*memoryTx, error) {
	rows := m.rows.Load()
	if rows == nil {
		return nil, ErrClosed
	}
	return &memoryTx{rows: rows, now: time.Now()}, ctx.Err()
}

func (m *memory) View(ctx context.Context, fn func(Reader) error) error {
	tx, err := m.begin(ctx)
	if err != nil {
		return err
	}
	return fn(struct{ Reader }{tx})
}

func (m *memory) Update(ctx context.Context, fn func(Tx) error) error {
	m.writer.Lock()
	defer m.writer.Unlock()
	tx, err := m.begin(ctx)
	if err != nil {
		return err
	}
	tx.rows = tx.rows.Copy()
	if err := fn(tx); err != nil {
		return err
	}
	// One pass for as many writes as there are rows is a constant cost a write.
	if m.untilSweep -= len(tx.changed); m.untilSweep < 0 {
		tx.sweep()
		m.untilSweep = tx.rows.Len()
	}
	m.rows.Store(tx.rows)
	m.watchers.Tell(tx.changed)
	return nil
}

func (m *memory) Watch(prefix string, changed func(key string)) (stop func()) {
	return m.watchers.Add(prefix, changed)
}

// Sync has nothing to wait for: Update tells watchers before it returns.
func (m *memory) Sync(context.Context) error {
	if m.rows.Load() == nil {
		return ErrClosed
	}
	return nil
}

func (m *memory) CatchUp(ctx context.Context) error { return m.Sync(ctx) }

func (m *memory) Now() time.Time { return time.Now() }

func (m *memory) Close() error {
	m.writer.Lock()
	defer m.writer.Unlock()
	m.rows.Store(nil)
	return nil
}

type memoryTx struct {
	rows    *btree.Map[string, row]
	now     time.Time
	changed []string
}

func (t *memoryTx) live(r row) bool { return r.expires.IsZero() || t.now.Before(r.expires) }

func (t *memoryTx) expiry(ttl time.Duration) time.Time {
	if ttl == 0 {
		return time.Time{}
	}
	return t.now.Add(ttl)
}

func (t *memoryTx) Get(key string) ([]byte, error) {
	if r, ok := t.rows.Get(key); ok && t.live(r) {
		return append([]byte{}, r.value...), nil
	}
	return nil, nil
}

func (t *memoryTx) Scan(prefix string, fn func(key string, value []byte) error) (err error) {
	t.rows.Ascend(prefix, func(key string, r row) bool {
		if !strings.HasPrefix(key, prefix) {
			return false
		}
		if t.live(r) {
			err = fn(key, append([]byte{}, r.value...))
		}
		return err == nil
	})
	return err
}

func (t *memoryTx) Put(key string, value []byte, ttl time.Duration) error {
	t.rows.Set(key, row{append([]byte{}, value...), t.expiry(ttl)})
	t.changed = append(t.changed, key)
	return nil
}

func (t *memoryTx) Delete(key string) error {
	t.rows.Delete(key)
	t.changed = append(t.changed, key)
	return nil
}

func (t *memoryTx) Expire(prefix string, ttl time.Duration) error {
	rows := t.rows
	t.rows = rows.Copy()
	rows.Ascend(prefix, func(key string, r row) bool {
		under := strings.HasPrefix(key, prefix)
		if under && t.live(r) {
			t.rows.Set(key, row{r.value, t.expiry(ttl)})
		}
		return under
	})
	return nil
}

func (t *memoryTx) sweep() {
	rows := t.rows
	t.rows = rows.Copy()
	rows.Scan(func(key string, r row) bool {
		if !t.live(r) {
			t.rows.Delete(key)
		}
		return true
	})
}
