package expr

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStringMapTellsApartKeysThatDifferInOneByte(t *testing.T) {
	var keys []string
	for n := range 42 {
		same := strings.Repeat("\x00", n)
		keys = append(keys, same)
		for i := range n {
			keys = append(keys, same[:i]+"a"+same[i+1:], same[:i]+"\xff"+same[i+1:])
		}
	}
	var all stringMap[int]
	for i, key := range keys {
		require.Zero(t, all.get(key), "%q", key)
		all.put(key, -1)
		all.put(key, i+1)
	}
	require.Equal(t, len(keys), all.size)
	for i, key := range keys {
		require.Equal(t, i+1, all.get(key), "%q", key)

		var one stringMap[bool] // so small that other keys meet this one
		one.put(key, true)
		for _, other := range keys {
			if one.get(other) != (other == key) {
				require.Failf(t, "wrong answer", "for %q in a map of %q", other, key)
			}
		}
	}
}
