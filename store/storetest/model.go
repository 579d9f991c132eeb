package storetest

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

// likeAMap runs random transactions on the store and on a plain map.
func likeAMap(t *testing.T, a, b store.Store) {
	model := map[string]string{}
	for seed := range uint64(200) {
		var next map[string]string
		want := []error{nil, nil, errGiveUp}[seed%3]
		err := []store.Store{a, b}[seed%2].Update(t.Context(), func(tx store.Tx) error {
			random := rand.New(rand.NewPCG(seed, 0))
			next = maps.Clone(model)
			for range 10 {
				step(t, random, tx, next)
			}
			return want
		})
		require.ErrorIs(t, err, want)
		if err == nil {
			model = next
		}
		require.Equal(t, model, contents(t, a), "seed %d", seed)
	}
}

func step(t *testing.T, random *rand.Rand, tx store.Tx, model map[string]string) {
	// The pieces include patterns of SQL, and neighbours in byte order.
	pieces := []string{"a", "A", "b", "/", "0", "%", "_", "é", "'"}
	var key string
	for range 1 + random.IntN(2) {
		key += pieces[random.IntN(len(pieces))]
	}
	switch random.IntN(5) {
	case 0, 1:
		model[key] = strings.Repeat(string([]byte{byte(random.Uint32()), 0}), random.IntN(3))
		require.NoError(t, tx.Put(key, []byte(model[key]), 0))
	case 2:
		delete(model, key)
		require.NoError(t, tx.Delete(key))
	case 3:
		got, err := tx.Get(key)
		require.NoError(t, err)
		want, present := model[key]
		require.Equal(t, present, got != nil, "an empty value is not an absent one")
		require.Equal(t, want, string(got))
	default:
		var want, got []string
		for _, k := range slices.Sorted(maps.Keys(model)) {
			if strings.HasPrefix(k, key) {
				want = append(want, k, model[k])
			}
		}
		require.NoError(t, tx.Scan(key, func(k string, value []byte) error {
			got = append(got, k, string(value))
			return nil
		}))
		require.Equal(t, want, got)
	}
}
