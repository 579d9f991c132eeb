package session

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stilegate/stilegate/store"
)

func TestCountsOfAnyNameAddUpAcrossWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, want := store.NewMemory(), map[string]int{}
		a, b := start(t, shared).resume(chat), start(t, shared).resume(chat)
		// Each builds on a write of its own, and on the other's.
		for _, s := range []*Session{a, a, b, a, b, b, a} {
			for _, tool := range []string{"read", "", `"{,\`, "a\nb", "réserver", "<&>"} {
				s.Finish(tool, 1, 1, true)
				want[tool]++
			}
			time.Sleep(time.Second)
			assert.Equal(t, want, look(t, s).Calls)
			assert.Equal(t, want, look(t, start(t, shared).resume(chat)).Calls)
		}
	})
}
