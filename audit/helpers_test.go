package audit_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

var (
	secret = bytes.Repeat([]byte{7}, 32)
	args   = []byte(`{"order_id":"A-10023","amount":42.5,"note":"damaged in transit"}`)
	facts  = []byte(`{"customer":"c-981"}`)
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 123456789, time.UTC)
)

func decision(session string) *audit.Decision {
	return &audit.Decision{
		Time: noon, Agent: verdict.Agent{ID: "support-1", Role: "support", Level: 1}, Session: session, Task: "task-7",
		Tool: "refund", Verdict: verdict.Allow, Rule: "small-refunds", Reason: "Small refunds need no approval.",
		Policy: verdict.PolicyID{Name: "support-desk", Hash: strings.Repeat("5e", 32)},
	}
}

func open(t testing.TB, s audit.Storage, o audit.Options) *audit.Log {
	t.Helper()
	o.Secret = secret
	l, err := audit.Open(t.Context(), s, o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// fill appends n decisions with content, and closes the log.
func fill(t testing.TB, s audit.Storage, session string, n int) {
	t.Helper()
	l := open(t, s, audit.Options{Buffered: true})
	for range n {
		_, err := l.Decide(decision(session), &audit.Content{Args: args})
		require.NoError(t, err)
	}
	require.NoError(t, l.Close())
}

func verify(t testing.TB, s audit.Storage) *audit.Report {
	t.Helper()
	report, err := audit.Verify(t.Context(), s, audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	return report
}

func entries(t testing.TB, s audit.Storage, q audit.Query) (all []*audit.Entry) {
	t.Helper()
	for e, err := range audit.Read(t.Context(), s, q) {
		require.NoError(t, err)
		all = append(all, e)
	}
	return all
}

func decide(t testing.TB, l *audit.Log, session string, c *audit.Content) audit.Receipt {
	t.Helper()
	r, err := l.Decide(decision(session), c)
	require.NoError(t, err)
	return r
}

// files returns what is in each file under dir.
func files(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	all := map[string][]byte{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	}))
	return all
}

func clone(t testing.TB, dir string) string {
	t.Helper()
	copied := t.TempDir()
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func edit(t testing.TB, dir, name string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), change(data), 0o600))
}

// A faulty storage fails its nth write.
type faulty struct {
	audit.Storage
	left  atomic.Int64
	lands bool // the write takes effect all the same
}

var errFault = errors.New("injected fault")

func (f *faulty) write(do func() error) error {
	if f.left.Add(-1) != 0 {
		return do()
	}
	if f.lands {
		return errors.Join(errFault, do())
	}
	return errFault
}

func (f *faulty) Append(ctx context.Context, batch []byte, n int, sync bool) (first int64, err error) {
	err = f.write(func() error {
		first, err = f.Storage.Append(ctx, batch, n, sync)
		return err
	})
	return first, err
}

func (f *faulty) Update(ctx context.Context, fn func(audit.Tx) error) error {
	return f.write(func() error {
		return f.Storage.Update(ctx, func(tx audit.Tx) error { return fn(faultyTx{tx, f}) })
	})
}

type faultyTx struct {
	audit.Tx
	f *faulty
}

func (t faultyTx) Put(name string, data []byte) error {
	return t.f.write(func() error { return t.Tx.Put(name, data) })
}

func (t faultyTx) Commit(name string, data []byte) error {
	return t.f.write(func() error { return t.Tx.Commit(name, data) })
}

func (t faultyTx) RemoveAll(name string) error {
	return t.f.write(func() error { return t.Tx.RemoveAll(name) })
}

func (t faultyTx) Trim(end int64) error { return t.f.write(func() error { return t.Tx.Trim(end) }) }

// strand leaves n durable decisions in the journal, unpublished, as a crash would.
func strand(t testing.TB, s audit.Storage, n int) {
	t.Helper()
	stuck := &stalled{Storage: s, resume: make(chan error)}
	l := open(t, stuck, audit.Options{})
	stuck.on.Store(true)
	for range n {
		decide(t, l, "a", &audit.Content{Args: args})
	}
	go func() { stuck.resume <- errFault }()
	require.ErrorIs(t, l.Close(), errFault)
}

// A stalled storage holds up Update until resume yields.
type stalled struct {
	audit.Storage
	on     atomic.Bool
	resume chan error
}

func (s *stalled) Update(ctx context.Context, fn func(audit.Tx) error) error {
	if s.on.Load() {
		if err := <-s.resume; err != nil {
			return err
		}
	}
	return s.Storage.Update(ctx, fn)
}
