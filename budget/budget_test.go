package budget

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quagmt/udecimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

var (
	noon = time.Date(2030, 5, 6, 12, 0, 0, 0, time.UTC)
	bg   = context.Background()
)

func amount(v any) verdict.Amount { return udecimal.MustParse(fmt.Sprint(v)) }

func capOf(limit any, per verdict.Extent, window time.Duration) *verdict.Budget {
	return &verdict.Budget{ID: per.String(), Unit: "EUR", Cap: amount(limit), Per: per, Window: window}
}

func cost(b *verdict.Budget, v any) []verdict.Charge {
	return []verdict.Charge{{Budget: b, Amount: amount(v)}}
}

func ledgerOn(t testing.TB, s store.Store) *Ledger {
	l := Open(s, [32]byte{7})
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l
}

// passes reports whether the charges were let through. A fault fails the test.
func passes(t testing.TB, a *Account, now time.Time, charges []verdict.Charge) bool {
	return reserved(t, a, now, charges, new(Reservation))
}

func reserved(t testing.TB, a *Account, now time.Time, charges []verdict.Charge, r *Reservation) bool {
	err := a.Reserve(bg, now, charges, r)
	if err != nil {
		assert.ErrorAs(t, err, new(*ExceededError))
	}
	return err == nil
}

func usageOf(t testing.TB, l *Ledger, b *verdict.Budget) Usage {
	rows, err := l.Usage(bg, noon, []*verdict.Budget{b})
	require.NoError(t, err)
	require.Len(t, rows, 1)
	return rows[0]
}

func Example() {
	ledger := Open(store.NewMemory(), [32]byte{})
	defer ledger.Close()
	account := ledger.Account(Owner{Session: "chat-42", Agent: "support-1"})
	defer account.Close()

	limit, _ := verdict.AmountOf(100)
	price, _ := verdict.AmountOf(60.5)
	refunds := &verdict.Budget{ID: "refunds", Unit: "EUR", Cap: limit, Per: verdict.PerAgent, Window: 24 * time.Hour}
	for range 2 {
		var r Reservation
		fmt.Println(account.Reserve(context.Background(), noon, []verdict.Charge{{Budget: refunds, Amount: price}}, &r))
	}
	// Output:
	// <nil>
	// Budget "refunds" has 39.5 of 100 EUR left per agent, which is not enough. Enough will be free at 2030-05-07T12:00:00Z.
}

func TestOfEightCallsOfFourTwoRun(t *testing.T) {
	s, b := store.NewMemory(), capOf(10, verdict.PerFleet, 0)
	ledgers := []*Ledger{ledgerOn(t, s), ledgerOn(t, s)}
	var ran atomic.Int32
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if passes(t, ledgers[i%2].Account(Owner{}), noon, cost(b, 4)) {
				ran.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 2, ran.Load())
}

func TestLargestAndSmallestAmounts(t *testing.T) {
	a := ledgerOn(t, store.NewMemory()).Account(Owner{Session: "s"})
	b := capOf("20000000000000000000", verdict.PerSession, 0)
	assert.True(t, passes(t, a, noon, cost(b, "9999999999999999999.9999999999999999999")))
	assert.True(t, passes(t, a, noon, cost(b, "0.0000000000000000001")))
	assert.ErrorContains(t, a.Check(bg, noon, cost(b, "0.0000000000000000001")), "has 0 of 10000000000000000000 EUR left")
}

func TestADailyCap(t *testing.T) {
	l, b := ledgerOn(t, store.NewMemory()), capOf(0.6, verdict.PerAgent, 24*time.Hour)
	for i, step := range []struct {
		agent string
		after time.Duration
		cost  float64
		want  bool
	}{
		{"a", 0, 0.2, true}, {"a", time.Hour, 0.2, true}, {"a", 2 * time.Hour, 0.2, true},
		{"a", 3 * time.Hour, 0.001, false}, {"b", 3 * time.Hour, 0.6, true},
		{"a", -99 * time.Hour, 0.2, false}, {"a", 24*time.Hour - time.Second, 0.2, false},
		{"a", 24 * time.Hour, 0.2, true}, {"a", 24 * time.Hour, 0.2, false}, {"a", 49 * time.Hour, 0.6, true},
	} {
		a, now := l.Account(Owner{Session: strconv.Itoa(i), Agent: step.agent}), noon.Add(step.after)
		assert.Equal(t, step.want, a.Check(bg, now, cost(b, step.cost)) == nil, i)
		assert.Equal(t, step.want, passes(t, a, now, cost(b, step.cost)), i)
	}
	assert.ErrorContains(t, l.Account(Owner{}).Reserve(bg, noon, cost(b, -1), new(Reservation)), "negative")
	assert.False(t, passes(t, l.Account(Owner{}), noon, cost(b, "99999999999999999999999999999999999999999")))
}

func TestKeysAreApartAndHidden(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := store.NewMemory(), capOf(1, verdict.PerAgent, 0)
		l := ledgerOn(t, s)
		a := l.Account(Owner{Agent: "ann"})
		order := func(key string) []verdict.Charge { return []verdict.Charge{{Budget: b, Key: key, Amount: amount(1)}} }
		var r Reservation
		require.True(t, reserved(t, a, noon, order("order-1"), &r))
		assert.False(t, passes(t, a, noon, order("order-1")))
		assert.False(t, passes(t, a, noon, append(order("order-2"), order("order-2")...)))
		require.NoError(t, r.Refund(bg))
		assert.True(t, passes(t, a, noon, order("order-1")))
		assert.Equal(t, "ann", usageOf(t, l, b).Owner)
		assert.True(t, passes(t, a, noon, order("order-2")))
		assert.Empty(t, l.counters)
		require.NoError(t, s.View(bg, func(r store.Reader) error {
			return r.Scan("", func(key string, value []byte) error {
				assert.NotContains(t, key+string(value), "order")
				assert.NotContains(t, key, "ann")
				return nil
			})
		}))
	})
}

func TestAllOrNone(t *testing.T) {
	l, wide, narrow := ledgerOn(t, store.NewMemory()), capOf(1000, verdict.PerFleet, 0), capOf(2, verdict.PerTask, 0)
	a := l.Account(Owner{})
	for i := range 5 {
		assert.Equal(t, i < 2, passes(t, a, noon, append(cost(wide, 1), cost(narrow, 1)...)))
	}
	assert.Equal(t, "2", usageOf(t, l, wide).Used.String())
}

// estimated makes the charges metered.
func estimated(charges ...verdict.Charge) []verdict.Charge {
	for i := range charges {
		charges[i].Metered = true
	}
	return charges
}

func TestSettleReportAndOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := store.NewMemory(), capOf(1000, verdict.PerFleet, 0)
		l := ledgerOn(t, s)
		a, other := l.Account(Owner{}), ledgerOn(t, s).Account(Owner{})
		for _, step := range [][3]int{{2, 1, 999}, {2, 4, 995}, {500, 95, 900}, {0, 400, 500}} {
			var r Reservation
			require.True(t, reserved(t, a, noon, estimated(cost(b, step[0])...), &r))
			require.NoError(t, errors.Join(r.Settle(bg, noon, Use{"eur", amount(step[1])}, Use{"tokens", amount(9)}), r.Refund(bg)))
			left, err := a.Left(bg, noon, verdict.Charge{Budget: b})
			require.NoError(t, err)
			assert.Equal(t, strconv.Itoa(step[2]), left.String())
		}
		require.True(t, passes(t, other, noon, cost(b, 1)))
		assert.Equal(t, "501", usageOf(t, l, b).Used.String(), "another's lease is asked for")
		require.True(t, passes(t, other, noon, cost(b, 1)))
		require.NoError(t, a.Report(bg, noon, cost(b, 498)))
		assert.False(t, passes(t, other, noon, cost(b, 1)), "its lease is void")
		assert.True(t, passes(t, a, noon, cost(b, 0)))
		assert.False(t, passes(t, a, noon, []verdict.Charge{{Budget: b, Metered: true}}))
	})
}

func TestAnIdleLeaseDoesNotKeepTheCapFromUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := store.NewMemory(), capOf(1000, verdict.PerFleet, time.Hour)
		idle, a := ledgerOn(t, s).Account(Owner{}), ledgerOn(t, s).Account(Owner{})
		require.NoError(t, a.Check(bg, noon, cost(b, 1000)))
		require.True(t, passes(t, idle, noon, cost(b, 1)))
		require.Error(t, a.Check(bg, noon, cost(b, 1000)))
		assert.True(t, passes(t, a, noon, cost(b, 999)))
		assert.False(t, passes(t, idle, noon, cost(b, 1)))
	})
}

func TestNewTermsApplyAtOnce(t *testing.T) {
	a := ledgerOn(t, store.NewMemory()).Account(Owner{})
	hourly := capOf(10000, verdict.PerRole, time.Hour)
	for i := range 6 {
		require.True(t, passes(t, a, noon.Add(time.Duration(i-5)*2*time.Hour), cost(hourly, 5)))
	}
	assert.False(t, passes(t, a, noon, cost(capOf(5, verdict.PerRole, time.Hour), 1)))
	assert.False(t, passes(t, a, noon, cost(capOf(30, verdict.PerRole, 24*time.Hour), 1)))
	assert.True(t, passes(t, a, noon, cost(capOf(31, verdict.PerRole, 0), 1)))
}

func TestHandoffs(t *testing.T) {
	l, b := ledgerOn(t, store.NewMemory()), capOf(10, verdict.PerSession, 0)
	root := Owner{Session: "root"}
	child := Owner{Session: "child", Shares: map[string]verdict.Amount{b.ID: amount(4)}, Ancestors: []Owner{root}}
	grandchild := l.Account(Owner{Session: "grandchild", Ancestors: []Owner{root, child}})
	require.True(t, passes(t, grandchild, noon, cost(b, 3)))
	assert.ErrorContains(t, l.Account(child).Check(bg, noon, cost(b, 2)), "1 of 4 EUR left in the share")
	assert.False(t, passes(t, l.Account(root), noon, cost(b, 8)))
	assert.True(t, passes(t, l.Account(root), noon, cost(b, 7)))
	assert.False(t, passes(t, grandchild, noon, cost(b, 1)))
	assert.True(t, passes(t, grandchild, noon, cost(capOf(1, verdict.PerAgent, 0), 1)), "one agent pays once")
}

func TestNoIntervalIsOverspent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(6) {
			random, s, b := rand.New(rand.NewPCG(seed, 0)), store.NewMemory(), capOf(1000, verdict.PerFleet, time.Minute)
			accounts := []*Account{ledgerOn(t, s).Account(Owner{}), ledgerOn(t, s).Account(Owner{})}
			var times []time.Time
			now := noon.AddDate(int(seed)*900-2000, 0, 0)
			for range 2000 {
				now = now.Add(time.Duration(random.IntN(300)) * time.Millisecond)
				at, r := now.Add(-time.Duration(random.Uint64N(1+seed*seed*1e9))), new(Reservation)
				if !reserved(t, accounts[random.IntN(2)], at, cost(b, 4), r) {
					continue
				}
				if random.IntN(8) == 0 {
					require.NoError(t, r.Refund(bg))
				} else {
					times = append(times, at)
				}
			}
			require.Greater(t, len(times), 800)
			for _, end := range times {
				sum := 0
				for _, at := range times {
					if d := end.Sub(at); d >= 0 && d < b.Window {
						sum += 4
					}
				}
				require.LessOrEqual(t, sum, 1000, "seed %d", seed)
			}
		}
	})
}

func TestARecordStaysSmall(t *testing.T) {
	for _, step := range []moment{1e6, -1e6} {
		r, held := &record{}, terms{window: 6e7}
		for i := range moment(20000) {
			r.add(spend{i * step, leastUnit})
			r.compact(held, i*step)
		}
		assert.LessOrEqual(t, len(r.spends), 513)
		assert.Equal(t, units{lo: 20000}, r.used(terms{}, 0))
	}
}

func FuzzRecord(f *testing.F) {
	f.Add((&record{owner: "a", spends: []spend{{-5, maxCap}}, leases: []lease{{open: true, seq: 3}}}).encode())
	f.Fuzz(func(t *testing.T, b []byte) {
		if r, err := decodeRecord(b); err == nil {
			again, err := decodeRecord(r.encode())
			require.NoError(t, err)
			require.Equal(t, r, again)
		}
	})
}

// hotPath returns one call with three budgets, by one of many sessions.
func hotPath(t testing.TB, s store.Store, sessions, depth int, used ...Use) func() {
	l := ledgerOn(t, s)
	charges := append(cost(capOf(int(1e15), verdict.PerTask, 0), 1), cost(capOf(int(1e15), verdict.PerAgent, time.Hour), 12.5)[0], cost(capOf(int(1e15), verdict.PerFleet, 0), 1)[0])
	if len(used) > 0 {
		charges = estimated(charges...)
	}
	var accounts []*Account
	for i := range sessions {
		o := Owner{Session: strconv.Itoa(i), Task: strconv.Itoa(i)}
		for d := range depth {
			o.Ancestors = append(o.Ancestors, Owner{Session: fmt.Sprint("up", d), Task: o.Task, Agent: strconv.Itoa(d)})
		}
		accounts = append(accounts, l.Account(o))
		require.True(t, passes(t, accounts[i], noon, charges))
	}
	var r Reservation
	i := 0
	return func() {
		if i++; i == sessions {
			i = 0
		}
		if accounts[i].Reserve(bg, noon, charges, &r) != nil || r.Settle(bg, noon, used...) != nil {
			t.Fatal("refused")
		}
	}
}

func TestTheHotPathNeedsNoStoreOrMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &flaky{Store: store.NewMemory()}
		call := hotPath(t, s, 3, 8, Use{"EUR", amount(2)})
		s.mode.Store(fails)
		assert.Zero(t, testing.AllocsPerRun(100, call))
		s.mode.Store(works)
	})
}

func BenchmarkReserve(b *testing.B) {
	for _, size := range [][2]int{{10, 0}, {10000, 0}, {10, 8}} {
		b.Run(fmt.Sprintf("sessions=%d/depth=%d", size[0], size[1]), func(b *testing.B) {
			call := hotPath(b, store.NewMemory(), size[0], size[1])
			for b.Loop() {
				call()
			}
		})
	}
	b.Run("corrected", func(b *testing.B) {
		call := hotPath(b, store.NewMemory(), 10, 0, Use{"EUR", amount(2)})
		for b.Loop() {
			call()
		}
	})
}
