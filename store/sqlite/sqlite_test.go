package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/storetest"
)

func Example() {
	dir, _ := os.MkdirTemp("", "state")
	defer os.RemoveAll(dir)
	s, err := Open(filepath.Join(dir, "state.db"))
	if err != nil {
		panic(err)
	}
	defer s.Close()
	fmt.Println(s.Update(context.Background(), func(tx store.Tx) error { return tx.Put("greeting", []byte("hello"), time.Hour) }))
	// Output: <nil>
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "a b?c#d%", "state.db") }

func open(t testing.TB, path string) *database {
	s, err := Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s.(*database)
}

func increment(tx store.Tx) error {
	value, err := tx.Get("n")
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(string(value))
	return tx.Put("n", []byte(strconv.Itoa(n+1)), 0)
}

func count(t *testing.T, s store.Store) string {
	var value []byte
	require.NoError(t, s.View(t.Context(), func(r store.Reader) (err error) {
		value, err = r.Get("n")
		return err
	}))
	return string(value)
}

func TestKit(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (a, b store.Store) {
		path := newPath(t)
		return open(t, path), open(t, path)
	})
}

func TestProcessesCreateAndWriteAtOnce(t *testing.T) {
	if path := os.Getenv("STATE_OF_PARENT"); path != "" {
		for range 5 {
			s := open(t, path)
			for range 20 {
				require.NoError(t, s.Update(t.Context(), increment))
			}
			require.NoError(t, s.Close())
		}
		return
	}
	path := newPath(t)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "STATE_OF_PARENT="+path)
			out, err := child.CombinedOutput()
			assert.NoError(t, err, "%s", out)
		})
	}
	wg.Wait()
	assert.Equal(t, "800", count(t, open(t, path)))
}

// A process that writes again at once comes after one that was waiting.
func TestABusyWriterStarvesNobody(t *testing.T) {
	path := newPath(t)
	busy, other := open(t, path), open(t, path)
	var wg sync.WaitGroup
	defer wg.Wait()
	for round := range 50 {
		require.NoError(t, busy.Update(t.Context(), func(tx store.Tx) error {
			value, err := tx.Get("n")
			require.Equal(t, strconv.Itoa(round), cmp.Or(string(value), "0"), "the other has had each of its turns")
			wg.Wait()
			wg.Go(func() { assert.NoError(t, other.Update(t.Context(), increment)) })
			assert.Eventually(t, other.turn.Locked, time.Minute, time.Millisecond)
			return err
		}))
	}
}

func TestAWaitingWriterCanBeCancelled(t *testing.T) {
	path := newPath(t)
	a, b := open(t, path), open(t, path)
	require.NoError(t, a.Update(t.Context(), func(store.Tx) error {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		assert.ErrorIs(t, b.Update(ctx, increment), context.DeadlineExceeded)
		return nil
	}))
	require.NoError(t, b.Update(t.Context(), increment))
	assert.Equal(t, "1", count(t, a))
}

func TestOwnerOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	path := newPath(t)
	for range 2 {
		s := open(t, path)
		require.NoError(t, s.Update(t.Context(), increment))
		files, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		names := []string{"."}
		for _, f := range files {
			names = append(names, f.Name())
		}
		for _, name := range names {
			info, err := os.Stat(filepath.Join(filepath.Dir(path), name))
			require.NoError(t, err)
			assert.Zero(t, info.Mode()&0o077, name)
		}
		require.NoError(t, s.Close())
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	for sql, want := range map[string]string{
		"PRAGMA user_version = 2":   "has format 2",
		"PRAGMA application_id = 7": "another program",
	} {
		path := newPath(t)
		require.NoError(t, open(t, path).writer.db.Exec(sql))
		_, err := Open(path)
		require.ErrorContains(t, err, want)
	}
	path := filepath.Join(t.TempDir(), "notes.txt")
	require.NoError(t, os.WriteFile(path, []byte("this is some text, and no database at all"), 0o600))
	_, err := Open(path)
	require.ErrorContains(t, err, "not a database")
}

func TestAFullDiskDropsTheWholeUpdate(t *testing.T) {
	s := open(t, newPath(t))
	require.NoError(t, s.writer.db.Exec("PRAGMA max_page_count = 20"))
	require.ErrorContains(t, s.Update(t.Context(), func(tx store.Tx) error {
		assert.NoError(t, increment(tx))
		assert.Error(t, tx.Put("large", make([]byte, 1<<20), 0))
		assert.Error(t, increment(tx))
		return nil
	}), "full")
	require.NoError(t, s.Update(t.Context(), increment))
	assert.Equal(t, "1", count(t, s))
}

func TestLargestValue(t *testing.T) {
	s := open(t, newPath(t))
	value := make([]byte, maxValue+1)
	require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error {
		assert.ErrorContains(t, tx.Put("n", value, 0), "limit")
		return tx.Put("n", value[1:], 0)
	}))
	assert.Equal(t, maxValue, len(count(t, s)))
	require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Expire("n", time.Hour) }))
}

func TestItDoesNotGrowAndALaggardIsTold(t *testing.T) {
	path := newPath(t)
	s, laggard := open(t, path), open(t, path)
	require.NoError(t, s.writer.db.Exec("PRAGMA synchronous = OFF"))
	var missed atomic.Bool
	laggard.Watch("elsewhere/", func(key string) { missed.Store(key == "") })
	laggard.telling.Lock()
	for i := range keptChanges + 600 {
		assert.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Put(strconv.Itoa(i), nil, time.Microsecond) }))
	}
	laggard.telling.Unlock()
	require.NoError(t, laggard.Sync(t.Context()))
	assert.True(t, missed.Load())
	rows, err := s.writer.number("SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM changes)")
	require.NoError(t, err)
	assert.Less(t, rows, int64(keptChanges+256))
}

func TestACommitIsHeardOfThoughItsProcessDied(t *testing.T) {
	path := newPath(t)
	dying, other := open(t, path), open(t, path)
	heard := make(chan string, 1)
	other.Watch("", func(key string) { heard <- key })
	_, err := dying.announce([]string{"last-words"}) // commits by itself, and is never published
	require.NoError(t, err)
	assert.Equal(t, "last-words", <-heard)
}

func BenchmarkSync(b *testing.B) {
	s, ctx := store.Store(open(b, newPath(b))), b.Context()
	for b.Loop() {
		_ = s.Sync(ctx)
	}
}

func BenchmarkUpdate(b *testing.B) {
	s := open(b, newPath(b))
	b.Run("alone", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, s.Update(b.Context(), increment))
		}
	})
	b.Run("crowd", func(b *testing.B) {
		b.SetParallelism(32)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				assert.NoError(b, s.Update(b.Context(), increment))
			}
		})
	})
}

func BenchmarkView(b *testing.B) {
	s := open(b, newPath(b))
	for b.Loop() {
		require.NoError(b, s.View(b.Context(), func(r store.Reader) error { _, err := r.Get("n"); return err }))
	}
}

func BenchmarkReopen(b *testing.B) {
	path := newPath(b)
	for b.Loop() {
		s, err := Open(path)
		require.NoError(b, err)
		require.NoError(b, s.Close())
	}
}
