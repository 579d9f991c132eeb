package audit_test

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// A cheat appends its next batch the given number of times.
type cheat struct {
	audit.Storage
	times chan int
}

func (c cheat) Append(ctx context.Context, batch []byte, n int, sync bool) (first int64, err error) {
	times := 1
	if n > 0 && len(c.times) > 0 {
		times = <-c.times
	}
	for range times {
		first, err = c.Storage.Append(ctx, batch, n, sync)
	}
	return first, err
}

func TestAWriterThatDropsOrRepeatsIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, times := range map[string]int{"dropped": 0, "repeated": 2} {
			for kind, write := range map[string]func(*audit.Log){
				"decision": func(l *audit.Log) { decide(t, l, "a", nil) },
				"outcome":  func(l *audit.Log) { require.NoError(t, l.Outcome(&audit.Outcome{}, nil)) },
			} {
				s := cheat{audit.Memory(), make(chan int, 1)}
				l, honest := open(t, s, audit.Options{}), open(t, s.Storage, audit.Options{})
				for i := range 3 {
					if i == 1 {
						verify(t, s)
						s.times <- times
					}
					write(l)
					require.NoError(t, l.Flush(t.Context()))
					decide(t, honest, "b", nil)
				}
				_, err := audit.Verify(t.Context(), s, audit.VerifyOptions{})
				require.ErrorIs(t, err, audit.ErrCorrupt, kind)
				assert.ErrorContains(t, err, want, kind)
			}
		}
	})
}

// An absent storage is unavailable while it is away.
type absent struct {
	audit.Storage
	away atomic.Bool
}

func (a *absent) Append(ctx context.Context, batch []byte, n int, sync bool) (int64, error) {
	if a.away.Load() {
		return 0, audit.ErrUnavailable
	}
	return a.Storage.Append(ctx, batch, n, sync)
}

func TestAnOutageKeeps64MiBOfOutcomes(t *testing.T) {
	s := &absent{Storage: audit.Memory()}
	l, kept := open(t, s, audit.Options{}), &audit.Content{Seen: make([]byte, 1<<20)}
	s.away.Store(true)
	_, err := l.Decide(decision("a"), nil)
	require.ErrorIs(t, err, audit.ErrUnavailable)
	for range 64 {
		require.NoError(t, l.Outcome(&audit.Outcome{}, kept))
	}
	require.ErrorIs(t, l.Outcome(&audit.Outcome{}, kept), audit.ErrUnavailable)
	s.away.Store(false)
	require.NoError(t, l.Close())
	assert.EqualValues(t, 64, verify(t, s).Kept)
}

func TestAPeerNoticesAHistoryRewrittenWithTheKey(t *testing.T) {
	dir := t.TempDir()
	fill(t, audit.Dir(dir), "common", 300)
	forged := clone(t, dir)
	fill(t, audit.Dir(forged), "innocent", 20)
	l := open(t, audit.Dir(dir), audit.Options{})
	decide(t, l, "guilty", nil)
	require.NoError(t, l.Flush(t.Context()))

	require.NoError(t, os.RemoveAll(filepath.Join(dir, "log")))
	require.NoError(t, os.Rename(filepath.Join(forged, "log"), filepath.Join(dir, "log")))
	decide(t, l, "next", nil)
	assert.ErrorContains(t, l.Flush(t.Context()), "it was rewritten")
	assert.ErrorIs(t, l.Err(), audit.ErrCorrupt)
}

func TestCopy(t *testing.T) {
	s, whole, export := audit.Memory(), audit.Memory(), t.TempDir()
	for _, more := range []int{0, 255, 0, 66000, 3} {
		fill(t, s, "a", more)
		if more > 0 {
			l := open(t, s, audit.Options{})
			decide(t, l, "a", &audit.Content{Args: bytes.Repeat([]byte{'1'}, 20000)})
			require.NoError(t, l.Close())
		}
		_, err := audit.Copy(t.Context(), audit.Dir(export), s, audit.CopyOptions{})
		require.NoError(t, err)
		report, err := audit.Verify(t.Context(), audit.Dir(export), audit.VerifyOptions{})
		require.NoError(t, err)
		assert.Equal(t, verify(t, s).Checkpoint, report.Checkpoint)
	}
	assert.NoDirExists(t, filepath.Join(export, "kept"))
	_, err := audit.Copy(t.Context(), whole, s, audit.CopyOptions{Kept: true})
	require.NoError(t, err)
	assert.Equal(t, verify(t, s), verify(t, whole))

	fill(t, whole, "fork", 1)
	_, err = audit.Copy(t.Context(), whole, s, audit.CopyOptions{})
	assert.ErrorContains(t, err, "would overwrite")
}
