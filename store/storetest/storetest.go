// Package storetest checks that an implementation of [store.Store] keeps the
// interface's promises.
package storetest

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

// Run tests a store. Each call of open returns two handles on one new, empty
// state, as two processes would have them. They may be the same handle. Run
// closes both.
func Run(t *testing.T, open func(t *testing.T) (a, b store.Store)) {
	for name, test := range map[string]func(t *testing.T, a, b store.Store){
		"LikeAMap":     likeAMap,
		"OwnsValues":   ownsValues,
		"Failure":      failure,
		"Serializable": serializable,
		"Expiry":       expiry,
		"Sync":         syncs,
		"Watch":        watches,
		"Closed":       closed,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := open(t)
			defer func() { assert.NoError(t, errors.Join(a.Close(), b.Close())) }()
			test(t, a, b)
		})
	}
}

var errGiveUp = errors.New("storetest: giving up")

func update(t *testing.T, s store.Store, fn func(store.Tx) error) {
	t.Helper()
	require.NoError(t, s.Update(t.Context(), fn))
}

func put(t *testing.T, s store.Store, key, value string, ttl time.Duration) {
	t.Helper()
	update(t, s, func(tx store.Tx) error { return tx.Put(key, []byte(value), ttl) })
}

func contents(t *testing.T, s store.Store) map[string]string {
	t.Helper()
	all := map[string]string{}
	require.NoError(t, s.View(t.Context(), func(r store.Reader) error {
		return r.Scan("", func(key string, value []byte) error {
			all[key] = string(value)
			return nil
		})
	}))
	return all
}

func ownsValues(t *testing.T, a, b store.Store) {
	update(t, a, func(tx store.Tx) error {
		value := []byte("kept")
		defer clear(value)
		return tx.Put("k", value, 0)
	})
	require.NoError(t, b.View(t.Context(), func(r store.Reader) error {
		value, err := r.Get("k")
		clear(value)
		return errors.Join(err, r.Scan("k", func(_ string, value []byte) error {
			clear(value)
			return nil
		}))
	}))
	assert.Equal(t, map[string]string{"k": "kept"}, contents(t, b))
}

func failure(t *testing.T, a, b store.Store) {
	write := func(tx store.Tx) error { return tx.Put("dropped", nil, 0) }
	assert.Panics(t, func() { _ = a.Update(t.Context(), func(tx store.Tx) error { panic(fmt.Sprint(write(tx))) }) })
	assert.Panics(t, func() { _ = a.View(t.Context(), func(store.Reader) error { panic("in View") }) })
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, a.Update(cancelled, write), context.Canceled)

	update(t, a, func(tx store.Tx) error {
		require.NoError(t, errors.Join(tx.Put("a", nil, 0), tx.Put("b", nil, 0)))
		visits := 0
		assert.ErrorIs(t, tx.Scan("", func(string, []byte) error { visits++; return errGiveUp }), errGiveUp)
		assert.Equal(t, 1, visits)
		return nil
	})
	assert.Equal(t, map[string]string{"a": "", "b": ""}, contents(t, b))
}

// serializable counts in two keys from many goroutines, some of which give up,
// while others check that the two never differ.
func serializable(t *testing.T, a, b store.Store) {
	read := func(r store.Reader) int {
		x, errX := r.Get("x")
		y, errY := r.Get("y")
		assert.NoError(t, errors.Join(errX, errY))
		assert.Equal(t, x, y)
		n, _ := strconv.Atoi(string(x))
		return n
	}
	var wg sync.WaitGroup
	for i := range 16 {
		s := []store.Store{a, b}[i%2]
		wg.Go(func() {
			for j := range 30 {
				want := []error{nil, nil, errGiveUp}[(i+j)%3]
				assert.ErrorIs(t, s.Update(t.Context(), func(tx store.Tx) error {
					next := []byte(strconv.Itoa(read(tx) + 1))
					return errors.Join(tx.Put("x", next, 0), tx.Put("y", next, 0), want)
				}), want)
				assert.NoError(t, s.View(t.Context(), func(r store.Reader) error { read(r); return nil }))
			}
		})
	}
	wg.Wait()
	assert.Equal(t, map[string]string{"x": "320", "y": "320"}, contents(t, a))
}

func expiry(t *testing.T, a, b store.Store) {
	const brief = 50 * time.Millisecond
	put(t, a, "cut/1", "", 0)
	put(t, a, "cutlery", "", 0)
	put(t, a, "long", "", time.Hour)
	update(t, a, func(tx store.Tx) error {
		return errors.Join(
			tx.Put("gone", nil, brief),
			tx.Put("rewritten", nil, brief), tx.Put("rewritten", nil, 0),
			tx.Put("saved/1", nil, brief), tx.Expire("saved/", 0),
			tx.Expire("cut/", brief))
	})
	time.Sleep(2 * brief)
	update(t, b, func(tx store.Tx) error {
		require.NoError(t, tx.Expire("gone", 0))
		value, err := tx.Get("gone")
		assert.Nil(t, value, "what has expired stays so")
		return err
	})
	assert.Equal(t, map[string]string{"cutlery": "", "long": "", "rewritten": "", "saved/1": ""}, contents(t, b))
}

func closed(t *testing.T, a, _ store.Store) {
	require.NoError(t, a.Close())
	assert.ErrorIs(t, a.View(t.Context(), func(store.Reader) error { return nil }), store.ErrClosed)
	assert.ErrorIs(t, a.Update(t.Context(), func(store.Tx) error { return nil }), store.ErrClosed)
	assert.ErrorIs(t, a.Sync(t.Context()), store.ErrClosed)
	assert.ErrorIs(t, a.CatchUp(t.Context()), store.ErrClosed)
}
