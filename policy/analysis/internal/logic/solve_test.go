package logic

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// crowded says that n pigeons have a hole each among one hole fewer. No search
// refutes that quickly.
func crowded(u *Universe, n int) *Formula {
	in := func(pigeon, hole int) *Formula { return u.Flag(fmt.Sprint(pigeon, " in ", hole)) }
	var all []*Formula
	for pigeon := range n {
		var holes []*Formula
		for hole := range n - 1 {
			holes = append(holes, in(pigeon, hole))
			for other := range pigeon {
				all = append(all, Not(And(in(pigeon, hole), in(other, hole))))
			}
		}
		all = append(all, Or(holes...))
	}
	return And(all...)
}

func TestASearchEndsUnsureAfterFiveMillionSteps(t *testing.T) {
	const limit = 5_000_000
	for n := 2; ; n++ {
		u := New()
		found := u.Find(crowded(u, n))
		if found == nil {
			require.Less(t, u.spent, limit)
			continue
		}
		_, sure := found.Explain(True, nil)
		assert.False(t, sure)
		assert.Greater(t, n, 4, "the smaller ones are refuted")
		assert.GreaterOrEqual(t, u.spent, limit)
		assert.Less(t, u.spent, limit+limit/100)
		return
	}
}

func TestAnExampleNamesTheToolFirst(t *testing.T) {
	u := New()
	f := And(u.subject("args.to").test(among, "a"), Not(u.subject("tool").test(among, "pay")))
	example, _ := u.Find(f).Explain(f, nil)
	assert.Equal(t, `tool is other text, args.to is "a"`, example)
}
