package store_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/storetest"
)

func Example() {
	ctx, s := context.Background(), store.NewMemory()
	defer s.Close()
	stop := s.Watch("freeze/", func(key string) { fmt.Println("changed:", key) })
	defer stop()
	fmt.Println(s.Update(ctx, func(tx store.Tx) error { return tx.Put("freeze/fleet", []byte("on"), 0) }))
	// Output:
	// changed: freeze/fleet
	// <nil>
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) (a, b store.Store) {
		s := store.NewMemory()
		return s, s
	})
}

func seal(t *testing.T, s store.Store) store.Store {
	sealed, err := store.Seal(t.Context(), s, [32]byte{1})
	require.NoError(t, err)
	return sealed
}

func TestSealed(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (a, b store.Store) {
		s := store.NewMemory()
		return seal(t, s), seal(t, s)
	})
}

func TestSealRefusesAnotherKey(t *testing.T) {
	s := store.NewMemory()
	seal(t, s)
	_, err := store.Seal(t.Context(), s, [32]byte{2})
	require.ErrorIs(t, err, store.ErrWrongKey)
	seal(t, s)
}

func TestSealHidesAndBindsValues(t *testing.T) {
	plain := store.NewMemory()
	sealed := seal(t, plain)
	get := func(s store.Store, key string) (value []byte, err error) {
		err = s.View(t.Context(), func(r store.Reader) error {
			value, err = r.Get(key)
			return err
		})
		return value, err
	}
	put := func(s store.Store, key string, value []byte) {
		require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Put(key, value, 0) }))
	}
	put(sealed, "a", []byte("a customer's address"))
	box, err := get(plain, "a")
	require.NoError(t, err)
	assert.NotContains(t, string(box), "address")

	put(plain, "b", box)
	_, err = get(sealed, "b")
	require.ErrorIs(t, err, store.ErrDamaged, "moved to another key")
	for i := range box {
		put(plain, "a", box[:i])
		_, err = get(sealed, "a")
		require.Error(t, err, "cut at %d", i)
		box[i]++
		put(plain, "a", box)
		_, err = get(sealed, "a")
		require.Error(t, err, "changed at %d", i)
		box[i]--
	}
}
