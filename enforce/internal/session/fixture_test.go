package session

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

var (
	chat      = Key{"chat-42", "support-1", "support"}
	errBroken = errors.New("broken store")
)

// A flaky store counts commits and what they write, and fails when told to.
type flaky struct {
	store.Store
	commits, written atomic.Int64
	down, lying      atomic.Bool // a lying store commits, and reports failure
	before           func()      // runs once, before the next commit
}

type countingTx struct {
	store.Tx
	written *atomic.Int64
}

func (tx countingTx) Put(key string, value []byte, ttl time.Duration) error {
	tx.written.Add(int64(len(value)))
	return tx.Tx.Put(key, value, ttl)
}

func (f *flaky) View(ctx context.Context, fn func(store.Reader) error) error {
	if f.down.Load() {
		return errBroken
	}
	return f.Store.View(ctx, fn)
}

func (f *flaky) Update(ctx context.Context, fn func(store.Tx) error) error {
	if before := f.before; before != nil {
		f.before = nil
		before()
	}
	if f.down.Load() {
		return errBroken
	}
	// A store may run a transaction more than once.
	_ = f.Store.Update(ctx, func(tx store.Tx) error { return errors.Join(fn(tx), errBroken) })
	f.commits.Add(1)
	err := f.Store.Update(ctx, func(tx store.Tx) error { return fn(countingTx{tx, &f.written}) })
	if f.lying.Load() {
		return errBroken
	}
	return err
}

// A process is a manager with its own way to the shared store.
type process struct {
	*Manager
	*flaky
	t testing.TB
}

func start(t testing.TB, shared store.Store) process {
	f := &flaky{Store: shared}
	m := NewManager(f, [32]byte{7})
	t.Cleanup(func() { _ = m.Close() })
	return process{m, f, t}
}

func (p process) resume(key Key) *Session {
	s, err := p.Open(p.t.Context(), key, Options{})
	require.NoError(p.t, err)
	return s
}

func (p process) ephemeral() *Session {
	s, err := p.Open(p.t.Context(), Key{}, Options{Ephemeral: true})
	require.NoError(p.t, err)
	return s
}

// secret returns content that shares no run with that of another n.
func secret(n int) string {
	return fmt.Sprintf("%[1]d pears, %[1]d plums, %[1]d limes, %[1]d dates, %[1]d figs", n)
}

func learn(t testing.TB, s *Session, label string, n int, memories ...Memory) error {
	return s.Learn(t.Context(), taint.Origin{Tool: "read", Decision: fmt.Sprint(n)}, []string{label}, secret(n), memories)
}

func remember(t testing.TB, s *Session, memories ...Memory) {
	require.NoError(t, s.Learn(t.Context(), taint.Origin{}, nil, nil, memories))
}

func owner(key string, v any) Memory { return Memory{Name: "owner", Key: key, Value: v} }

// look returns what a call would see.
func look(t testing.TB, s *Session) (v verdict.Session) {
	require.NoError(t, s.manager.store.Sync(t.Context()))
	require.NoError(t, s.Fill(t.Context(), &v, []string{"owner"}))
	defer s.Done()
	v.Calls = cloneMap(v.Calls)
	return v
}

func owners(t testing.TB, s *Session) map[string]any {
	return look(t, s).Seen["owner"].(map[string]any)
}

func carries(t testing.TB, s *Session, n int) bool {
	look(t, s)
	return len(s.Scan(secret(n))) > 0
}

func contents(t testing.TB, st store.Store, prefix string) map[string]string {
	all := map[string]string{}
	require.NoError(t, st.View(t.Context(), func(r store.Reader) error {
		return r.Scan(prefix, func(key string, value []byte) error {
			all[key] = string(value)
			return nil
		})
	}))
	return all
}
