package storetest

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func listen(s store.Store, prefix string) (heard chan string, stop func()) {
	heard = make(chan string, 1000)
	return heard, s.Watch(prefix, func(key string) { heard <- key })
}

func syncs(t *testing.T, a, b store.Store) {
	heard, stop := listen(b, "w/")
	news := func() (keys []string) {
		require.NoError(t, errors.Join(b.CatchUp(t.Context()), b.Sync(t.Context())))
		for len(heard) > 0 {
			keys = append(keys, <-heard)
		}
		return keys
	}
	for i := range 50 {
		key := "w/" + strconv.Itoa(i)
		put(t, []store.Store{a, a, b}[i%3], key, "v", 0)
		require.Equal(t, []string{key}, news())
	}
	update(t, a, func(tx store.Tx) error { return tx.Delete("w/1") })
	assert.Equal(t, []string{"w/1"}, news())

	put(t, a, "w", "outside the prefix", 0)
	update(t, a, func(tx store.Tx) error { return tx.Expire("w/", time.Hour) })
	require.Error(t, a.Update(t.Context(), func(tx store.Tx) error { return errors.Join(tx.Put("w/x", nil, 0), errGiveUp) }))
	assert.Empty(t, news())

	put(t, b, "w/own", "v", 0)
	assert.Len(t, heard, 1, "a handle's own update is told before it returns")
	news()

	ctx := t.Context()
	// So many runs that what a store allocates in the background rounds to nothing.
	assert.Zero(t, testing.AllocsPerRun(100_000, func() { _, _ = b.Sync(ctx), b.Now() }))
	before, now, after := a.Now(), b.Now(), a.Now()
	assert.WithinRange(t, now, before.Add(-time.Second), after.Add(time.Second))

	stop()
	put(t, a, "w/late", "v", 0)
	assert.Empty(t, news())
}

func watches(t *testing.T, a, b store.Store) {
	heard, stop := listen(b, "")
	defer stop()
	put(t, a, "k", "v", 0)
	select {
	case key := <-heard:
		assert.Equal(t, "k", key)
	case <-time.After(time.Minute):
		t.Error("without Sync, the watcher was never told")
	}
}
