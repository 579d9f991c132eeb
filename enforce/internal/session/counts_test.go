package session

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestCountsOfAnyNameAddUpAcrossWriters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, want := store.NewMemory(), map[string]int{}
		a, b := start(t, shared).resume(chat), start(t, shared).resume(chat)
		// Each builds on a write of its own, and on the other's.
		for _, s := range []*Session{a, a, b, a, b, b, a} {
			for _, tool := range []string{"read", "", `"{,\`, "a\nb", "réserver", "<&>"} {
				s.Finish(tool, 1, 1, true, noon)
				want[tool]++
			}
			time.Sleep(time.Second)
			assert.Equal(t, want, look(t, s).Calls)
			assert.Equal(t, want, look(t, start(t, shared).resume(chat)).Calls)
		}
	})
}

func TestAnIdleProcessSeesWhatAnotherCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := store.NewMemory()
		here := start(t, shared)
		idle, busy := here.resume(chat), start(t, shared).resume(chat)
		for n := 1; n <= 3; n++ {
			busy.Finish("refund", 1, 1, true, noon)
			time.Sleep(time.Second)
			assert.Equal(t, map[string]int{"refund": n}, look(t, idle).Calls)
			assert.True(t, idle.Looping(1, n, noon))
		}

		here.lying.Store(true)
		idle.Finish("refund", 1, 1, true, noon)
		for _, lying := range []bool{true, true, false} {
			time.Sleep(time.Second)
			synctest.Wait() // a retry is due at this very time
			assert.Equal(t, map[string]int{"refund": 4}, look(t, idle).Calls)
			assert.Equal(t, map[string]int{"refund": 4}, look(t, busy).Calls)
			here.lying.Store(lying)
		}

		idle.Finish("refund", 1, 1, true, noon)
		time.Sleep(time.Second)
		here.down.Store(true)
		assert.Equal(t, map[string]int{"refund": 5}, look(t, idle).Calls, "its own write is not read back")
	})
}

func TestDamagedCountsKeepNoOthersBack(t *testing.T) {
	shared := store.NewMemory()
	p := start(t, shared)
	damaged := p.resume(Key{ID: "damaged"})
	require.NoError(t, shared.Update(t.Context(), func(tx store.Tx) error { return tx.Put(countsPrefix+damaged.id, []byte("?"), 0) }))
	damaged.Finish("read", 1, 1, true, noon)
	p.resume(chat).Finish("read", 1, 1, true, noon)
	require.ErrorContains(t, p.Close(), "stored session")
	assert.Equal(t, map[string]int{"read": 1}, look(t, start(t, shared).resume(chat)).Calls)
}

func TestMostTools(t *testing.T) {
	s := start(t, store.NewMemory()).resume(chat)
	for n := range maxTools {
		s.Finish(strconv.Itoa(n), 1, 1, true, noon)
	}
	assert.Len(t, look(t, s).Calls, maxTools)
	s.Finish("one more", 1, 1, true, noon)
	assert.ErrorContains(t, s.Fill(t.Context(), nil, nil), "20000 different tools")
}
