//go:build unix

package faulttest

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var soak = flag.Duration("soak", 2*time.Second, "how long to soak")

type level struct{ heap, goroutines, descriptors int }

func (l level) least(m level) level {
	return level{min(l.heap, m.heap), min(l.goroutines, m.goroutines), min(l.descriptors, m.descriptors)}
}

// measure takes the least of three readings, since the gate writes behind at times.
func measure() level {
	http.DefaultClient.CloseIdleConnections()
	least := level{math.MaxInt, math.MaxInt, math.MaxInt}
	for range 3 {
		time.Sleep(20 * time.Millisecond)
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		open, _ := os.ReadDir("/dev/fd")
		least = least.least(level{int(m.HeapAlloc), runtime.NumGoroutine(), len(open)})
	}
	return least
}

// round has four callers hold conversations and run every errand, until the time is up.
func (o *office) round(t *testing.T, random *rand.Rand, length time.Duration) (turns int) {
	var callers sync.WaitGroup
	var done atomic.Int64
	end := time.Now().Add(length)
	for range 4 {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		callers.Go(func() {
			for n := 0; !t.Failed() && (n == 0 || time.Now().Before(end)); n++ {
				require.NoError(t, o.converse(random))
				for _, errand := range errands {
					name := fmt.Sprintf("chat-%x", random.Uint64())
					ctx, session, err := o.gate.Start(t.Context(), who(name))
					require.NoError(t, err)
					errand(ctx, t, o, name)
					require.NoError(t, session.Close())
				}
				done.Add(1)
			}
		})
	}
	callers.Wait()
	require.NoError(t, o.gate.Log().Flush(t.Context())) // or its buffers would be measured
	assert.Len(t, o.ran(), 8, "each tool has run")
	o.witness = witness{}
	return int(done.Load())
}

func TestSoak(t *testing.T) {
	const rounds = 8
	random := rand.New(rand.NewPCG(*seed, 0))
	t.Run("what a process sets up once", func(t *testing.T) { openOffice(t).round(t, random, 0) })
	before := measure()
	t.Run("levels", func(t *testing.T) {
		o := openOffice(t)
		var levels [rounds]level
		var turns [rounds]int
		for i := range rounds {
			turns[i] = turns[max(0, i-1)] + o.round(t, random, *soak/rounds)
			levels[i] = measure()
			t.Logf("after %d turns: %+v", turns[i], levels[i])
		}
		// One reading can catch a buffer in use, so each end of the comparison takes the lower of two.
		middle, end := levels[2].least(levels[3]), levels[6].least(levels[7])
		// Each turn verifies a token, and the cache of those is full within 5,000 turns.
		remembered := (min(turns[7], 5000) - min(turns[2], 5000)) * 4 << 10
		assert.Less(t, end.heap, middle.heap+remembered+1<<20, "heap")
		// The slack is for idle connections.
		assert.LessOrEqual(t, end.goroutines, middle.goroutines+20, "goroutines")
		assert.LessOrEqual(t, end.descriptors, middle.descriptors+15, "descriptors")
		o.history()
	})
	after := measure()
	// The far ends of closed connections go in their own time, and a leak never does.
	for giveUp := time.Now().Add(30 * time.Second); (after.goroutines > before.goroutines || after.descriptors > before.descriptors) && time.Now().Before(giveUp); {
		after = measure()
	}
	t.Logf("before the gate %+v, after it %+v", before, after)
	assert.Less(t, after.heap, before.heap+1<<20, "heap")
	assert.LessOrEqual(t, after.goroutines, before.goroutines, "goroutines")
	assert.LessOrEqual(t, after.descriptors, before.descriptors, "descriptors")
}
