package budget

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// Some budgets of a call are paid from leases while others are at the store.
func TestManySessionsAddUpExactly(t *testing.T) {
	s := store.NewMemory()
	ledgers := []*Ledger{ledgerOn(t, s), ledgerOn(t, s)}
	fleet, agent, session := capOf(50000, verdict.PerFleet, 0), capOf(3000, verdict.PerAgent, time.Hour), capOf(40, verdict.PerSession, 0)
	var spent atomic.Int64
	var wg sync.WaitGroup
	for id := range 12 {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(3, uint64(id)))
			for i := range 25 {
				a := ledgers[id%2].Account(Owner{Session: strconv.Itoa(id*100 + i), Agent: strconv.Itoa(id % 3)})
				for range 15 {
					ctx, cancel := context.WithTimeout(bg, time.Duration(random.IntN(2000))*time.Microsecond)
					n, r := 1+random.IntN(6), new(Reservation)
					if a.Reserve(ctx, noon, estimated(cost(fleet, n)[0], cost(agent, n)[0], cost(session, n)[0]), r) == nil {
						used := random.IntN(n + 3)
						assert.NoError(t, r.Settle(ctx, noon, Use{"EUR", amount(used)}))
						spent.Add(int64(used))
					}
					cancel()
				}
				assert.NoError(t, a.Close())
			}
		})
	}
	wg.Wait()
	require.NoError(t, ledgers[1].Close())
	for _, b := range []*verdict.Budget{fleet, agent, session} {
		rows, err := ledgers[0].Usage(bg, noon, []*verdict.Budget{b})
		require.NoError(t, err)
		var sum verdict.Amount
		for _, row := range rows {
			sum = sum.Add(row.Used).Add(row.Leased)
		}
		assert.Equal(t, amount(spent.Load()).String(), sum.String(), b.ID)
	}
}

// timed notes the latest ttl of a counter that is written, and of a prefix.
type timed struct {
	store.Store
	put, expire time.Duration
}

type timedTx struct {
	store.Tx
	*timed
}

func (s *timed) Update(ctx context.Context, fn func(store.Tx) error) error {
	return s.Store.Update(ctx, func(tx store.Tx) error { return fn(timedTx{tx, s}) })
}

func (tx timedTx) Put(key string, value []byte, ttl time.Duration) error {
	if strings.HasPrefix(key, counterPrefix) {
		tx.put = ttl
	}
	return tx.Tx.Put(key, value, ttl)
}

func (tx timedTx) Expire(prefix string, ttl time.Duration) error {
	tx.expire = ttl
	return tx.Tx.Expire(prefix, ttl)
}

func TestHowLongCountersAreKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &timed{Store: store.NewMemory()}
		l := ledgerOn(t, s)
		a := l.Account(Owner{})
		for _, c := range []struct {
			per           verdict.Extent
			window, ahead time.Duration
			put, expire   float64 // hours
		}{
			{verdict.PerFleet, 0, 0, 0, 0},
			{verdict.PerTask, 0, 0, 721, 0},
			{verdict.PerAgent, time.Hour, -500 * time.Hour, 2, 0},
			{verdict.PerAgent, time.Hour, 500 * time.Hour, 502, 0},
			{verdict.PerRole, time.Hour, 0, 2, 0},
			{verdict.PerRole, 5 * time.Hour, 0, 6, 6},
		} {
			require.True(t, passes(t, a, time.Now().Add(c.ahead), cost(capOf(5, c.per, c.window), 1)))
			assert.InDelta(t, c.put, s.put.Hours(), 0.2, c)
			assert.InDelta(t, c.expire, s.expire.Hours(), 0.2, c)
		}
		require.NoError(t, l.renew(bg))
		assert.Greater(t, s.expire, retention)
	})
}
