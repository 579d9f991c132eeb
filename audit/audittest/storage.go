// Package audittest checks an implementation of [audit.Storage].
package audittest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// TestStorage tests the contract of [audit.Storage], and a log on top of it. For
// each subtest it calls fresh, which makes an empty storage and returns a way to
// connect to it. Each connection stands for a process of its own.
//
// It cannot test that what was synced outlives a loss of power.
func TestStorage(t *testing.T, fresh func(t *testing.T) (connect func() audit.Storage)) {
	for name, test := range map[string]func(*testing.T, func() audit.Storage){
		"Empty": testEmpty, "Journal": testJournal, "Trim": testTrim, "Files": testFiles,
		"ConcurrentAppends": testConcurrentAppends, "UpdatesExclude": testUpdatesExclude, "SharedLog": testSharedLog,
	} {
		t.Run(name, func(t *testing.T) {
			connect := fresh(t)
			test(t, func() audit.Storage {
				s := connect()
				t.Cleanup(func() { assert.NoError(t, s.Close()) })
				return s
			})
		})
	}
}

func add(t *testing.T, s audit.Storage, batch string, n int) int64 {
	t.Helper()
	data := []byte(batch)
	first, err := s.Append(t.Context(), data, n, true)
	assert.NoError(t, err)
	clear(data) // the storage must not have kept it
	return first
}

func journal(t *testing.T, s audit.Storage, from int64) map[int64]string {
	t.Helper()
	batches, last := map[int64]string{}, int64(-1)
	require.NoError(t, s.Journal(t.Context(), from, func(first int64, batch []byte) error {
		assert.Greater(t, first, last, "batches come in order")
		batches[first], last = string(batch), first
		return nil
	}))
	return batches
}

func testEmpty(t *testing.T, connect func() audit.Storage) {
	s := connect()
	assert.Empty(t, journal(t, s, 0))
	_, err := s.Read(t.Context(), "log/checkpoint", nil)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.Zero(t, add(t, s, "", 0))
}

func testJournal(t *testing.T, connect func() audit.Storage) {
	a, b, large := connect(), connect(), string(bytes.Repeat([]byte("\x00\xff"), 3<<20))
	assert.EqualValues(t, 0, add(t, a, "one", 3))
	assert.EqualValues(t, 3, add(t, b, large, 1))
	assert.EqualValues(t, 4, add(t, a, "", 0))
	require.NoError(t, a.Close())
	assert.EqualValues(t, 4, add(t, a, "three", 2), "a closed storage can be used again")

	assert.True(t, assert.ObjectsAreEqual(map[int64]string{0: "one", 3: large, 4: "three"}, journal(t, b, 2)))
	assert.Equal(t, map[int64]string{4: "three"}, journal(t, b, 5))
	assert.Empty(t, journal(t, b, 6))
	stop := errors.New("stop")
	assert.ErrorIs(t, b.Journal(t.Context(), 0, func(int64, []byte) error { return stop }), stop)
}

func testTrim(t *testing.T, connect func() audit.Storage) {
	a, b := connect(), connect()
	add(t, b, "sealed", 2)
	require.NoError(t, a.Update(t.Context(), func(tx audit.Tx) error {
		end, err := tx.Seal()
		assert.EqualValues(t, 2, end)
		assert.EqualValues(t, 2, add(t, b, "later", 2), "Append does not wait for Update")
		assert.EqualValues(t, 4, add(t, a, "", 0))
		return errors.Join(err, tx.Trim(3))
	}))
	assert.Equal(t, map[int64]string{2: "later"}, journal(t, b, 0))
	require.NoError(t, a.Update(t.Context(), func(tx audit.Tx) error { return tx.Trim(100) }))
	assert.EqualValues(t, 100, add(t, b, "beyond", 1))
}

func testFiles(t *testing.T, connect func() audit.Storage) {
	a, b := connect(), connect()
	has := func(name, want string) {
		t.Helper()
		got, err := b.Read(t.Context(), name, []byte(">"))
		if want == "" {
			assert.ErrorIs(t, err, fs.ErrNotExist, name)
		} else if assert.NoError(t, err) {
			assert.Equal(t, ">"+want, string(got))
		}
	}
	require.NoError(t, a.Update(t.Context(), func(tx audit.Tx) error {
		for _, name := range []string{"d/000", "d/000.p/1", "d/000.p/x/2", "d/001", "d/0010"} {
			data := []byte(name)
			require.NoError(t, tx.Put(name, data))
			clear(data)
		}
		require.NoError(t, tx.Commit("top", []byte("first")))
		got, err := a.Read(t.Context(), "top", nil)
		assert.Equal(t, "first", string(got), "Read sees a Commit within Update")
		return err
	}))
	has("d/000.p/1", "d/000.p/1")
	require.NoError(t, a.Update(t.Context(), func(tx audit.Tx) error {
		return errors.Join(tx.Put("d/000", []byte("new")), tx.Commit("top", []byte("2")),
			tx.RemoveAll("d/000.p"), tx.RemoveAll("d/001"), tx.RemoveAll("never/there"))
	}))
	for name, want := range map[string]string{"top": "2", "d/000": "new", "d/0010": "d/0010", "d/001": "", "d/000.p/1": "", "d/000.p/x/2": ""} {
		has(name, want)
	}
	stop := errors.New("stop")
	assert.ErrorIs(t, a.Update(t.Context(), func(audit.Tx) error { return stop }), stop)
}

// together runs two goroutines on each of three connections.
func together(connect func() audit.Storage, fn func(s audit.Storage, worker int)) {
	var wg sync.WaitGroup
	for i := range 3 {
		s := connect()
		wg.Go(func() { fn(s, 2*i) })
		wg.Go(func() { fn(s, 2*i+1) })
	}
	wg.Wait()
}

func testConcurrentAppends(t *testing.T, connect func() audit.Storage) {
	var mu sync.Mutex
	want := map[int64]string{}
	together(connect, func(s audit.Storage, worker int) {
		for i := range 40 {
			batch := fmt.Sprint(worker, i)
			first := add(t, s, batch, 2)
			mu.Lock()
			want[first] = batch
			mu.Unlock()
		}
	})
	assert.Len(t, want, 6*40)
	assert.Equal(t, want, journal(t, connect(), 0))
	assert.EqualValues(t, 6*40*2, add(t, connect(), "", 0))
}

func testUpdatesExclude(t *testing.T, connect func() audit.Storage) {
	together(connect, func(s audit.Storage, _ int) {
		for range 5 {
			assert.NoError(t, s.Update(t.Context(), func(tx audit.Tx) error {
				text, _ := s.Read(t.Context(), "count", nil)
				n, _ := strconv.Atoi(string(text))
				return tx.Commit("count", []byte(strconv.Itoa(n+1)))
			}))
		}
	})
	text, err := connect().Read(t.Context(), "count", nil)
	require.NoError(t, err)
	assert.Equal(t, "30", string(text))
}

func testSharedLog(t *testing.T, connect func() audit.Storage) {
	secret := bytes.Repeat([]byte{1}, 32)
	together(connect, func(s audit.Storage, worker int) {
		log, err := audit.Open(t.Context(), s, audit.Options{Secret: secret, Buffered: worker%2 == 0})
		if !assert.NoError(t, err) {
			return
		}
		for range 100 {
			_, err := log.Decide(&audit.Decision{Session: strconv.Itoa(worker)}, &audit.Content{Args: []byte(`{}`)})
			assert.NoError(t, err)
		}
		switch worker {
		case 0:
			_, err = log.Prune(t.Context(), audit.PruneOptions{Session: "0"})
		case 1:
			_, err = log.Rotate(t.Context(), nil, 0)
		}
		assert.NoError(t, errors.Join(err, log.Close()))
	})
	r, err := audit.Verify(t.Context(), connect(), audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	assert.Equal(t, []int64{602, 0, 500, 100}, []int64{r.Size, r.Pending, r.Kept, r.Pruned})
}
