package budget

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func TestTheSizeOfALease(t *testing.T) {
	of := func(v any) units { return unitsOf(amount(v)) }
	for _, c := range []struct{ charge, left, want float64 }{
		{1, 10000, 100}, {1, 800, 100}, {1, 792, 99}, // 1% of the cap, and an eighth of what is left
		{1, 100, 12.5}, {1, 99.99, 1}, // none in the last 1%
		{50, 10000, 100}, {50.01, 10000, 50.01}, // or for more than half a lease
	} {
		assert.Equal(t, of(c.want), terms{cap: of(10000)}.leaseFor(of(c.charge), of(c.left)), c)
	}
}

func TestAnIdleLeaseGoesBackAfterTenToTwentySeconds(t *testing.T) {
	for _, phase := range []time.Duration{time.Millisecond, 10*time.Second - time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			l, b := ledgerOn(t, store.NewMemory()), capOf(1000, verdict.PerFleet, 0)
			stored := func() string {
				jobs, err := l.scan(bg, b, noon.UnixMicro())
				require.NoError(t, err)
				return jobs[0].record.used(jobs[0].terms, 0).amount().String()
			}
			time.Sleep(phase)
			require.True(t, passes(t, l.Account(Owner{}), noon, cost(b, 1)))
			time.Sleep(10 * time.Second)
			assert.Equal(t, "10", stored())
			time.Sleep(10 * time.Second)
			assert.Equal(t, "1", stored())
		})
	}
}

func TestALeaseIsAwaitedForASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := store.NewMemory(), capOf(1000, verdict.PerFleet, 0)
		require.True(t, passes(t, ledgerOn(t, deaf{s}).Account(Owner{}), noon, cost(b, 1)))
		asked := time.Now()
		require.False(t, passes(t, ledgerOn(t, s).Account(Owner{}), noon, cost(b, 991)))
		assert.WithinRange(t, time.Now(), asked.Add(time.Second), asked.Add(1050*time.Millisecond))
	})
}

func TestSpendingLeavesAWindowAtMostTwoPercentLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := ledgerOn(t, store.NewMemory()).Account(Owner{}), capOf(1000, verdict.PerFleet, 100*time.Minute)
		for range 1000 {
			require.True(t, passes(t, a, noon, cost(b, 1)))
		}
		assert.False(t, passes(t, a, noon.Add(100*time.Minute-time.Microsecond), cost(b, 1)))
		assert.True(t, passes(t, a, noon.Add(102*time.Minute), cost(b, 1000)))
	})
}
