package expr

import (
	"fmt"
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

func TestStringMapSpreadsNumberedKeys(t *testing.T) {
	for _, form := range []string{"%d", "%x", "c%d", "t%d", "tool_%d", "%d_tool", "acct%05d", "h%d.example.com", "customer-number-%d-of-many"} {
		for _, n := range []int{100, 1000, 10_000} {
			var m stringMap[bool]
			for i := range n {
				m.put(fmt.Sprintf(form, i), true)
			}
			var passed, run int // by the searches for a missing key that start at each slot
			for _, s := range m.slots {
				if run++; !s.used {
					run = 0
				}
				passed += run
			}
			require.Less(t, passed, 3*len(m.slots), "%d of %s", n, form)
		}
	}
}
