package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func (d *desk) enforce(source string) {
	var err error
	d.config.Policy, err = policy.Compile([]byte(source))
	require.NoError(d.t, err)
}

// A skewedStore has a clock that the test sets.
type skewedStore struct {
	store.Store
	skew *atomic.Int64
}

func (s skewedStore) Now() time.Time { return time.Now().Round(0).Add(time.Duration(s.skew.Load())) }

// clocks are the two ways for a call to get its time. Each reports whether pay ran at that time.
var clocks = map[string]func(d *desk) func(at time.Time, amount int) bool{
	"recorded": func(d *desk) func(time.Time, int) bool {
		return func(at time.Time, amount int) bool {
			e := d.gate.Evaluator()
			line := fmt.Appendf(nil, `{"tool":"pay","args":{"amount":%d},"time":%q}`, amount, at.Format(time.RFC3339Nano))
			answer, err := e.Eval(d.t.Context(), line)
			require.NoError(d.t, err)
			require.NoError(d.t, e.Close())
			return answer.Verdict.Runs()
		}
	},
	"of the store": func(d *desk) func(time.Time, int) bool {
		skew := new(atomic.Int64)
		d.config.Store = skewedStore{d.config.Store, skew}
		return func(at time.Time, amount int) bool {
			skew.Store(int64(time.Until(at)))
			ctx, session, err := d.gate.Start(d.t.Context(), enforce.SessionConfig{})
			require.NoError(d.t, err)
			defer session.Close()
			err = d.do(ctx, "", "pay", call{Amount: amount})
			require.NoError(d.t, faultIn(err))
			return err == nil
		}
	},
}

func TestNoWindowIsOverspentWhenTimeJumps(t *testing.T) {
	const limit = 10_000
	for name, clock := range clocks {
		for round := range uint64(10) {
			t.Run(fmt.Sprint(name, " ", round), func(t *testing.T) {
				d, random := deskInMemory(t), rand.New(rand.NewPCG(*seed, round))
				d.enforce(`{name: p, default: allow, budgets: [{id: pay, amount: args.amount, cap: 10000, per: fleet, window: 1h}]}`)
				pay := clock(d)
				require.NoError(t, d.open())
				paid, start := map[time.Time]int{}, time.Now()
				at := start
				for range 150 {
					switch random.IntN(20) {
					case 0:
						require.NoError(t, d.gate.Close())
						require.NoError(t, d.open())
					case 1:
						at = start.AddDate(0, 0, random.IntN(800)-400)
					case 2, 3, 4:
						at = start.Add(time.Duration(random.IntN(600)-60) * time.Minute)
					default:
						at = at.Add(time.Duration(random.IntN(9)-2) * time.Minute)
					}
					if amount := 1 + random.IntN([]int{20, 4000}[random.IntN(2)]); pay(at, amount) {
						paid[at] += amount
					}
				}
				assert.True(t, pay(start.AddDate(2, 0, 0), limit), "the budget is free once all spending is old")
				require.NoError(t, d.gate.Close())
				for from := range paid {
					sum := 0
					for at, amount := range paid {
						if !at.Before(from) && at.Sub(from) < time.Hour {
							sum += amount
						}
					}
					require.LessOrEqual(t, sum, limit, "in the hour from %v", from.Sub(start))
				}
				assert.Len(t, d.history().decisions, 151)
			})
		}
	}
}

func TestALiveFactAgesByThisMachinesClock(t *testing.T) {
	for name, clock := range clocks {
		for _, jump := range []time.Duration{-time.Hour, time.Hour} {
			t.Run(fmt.Sprint(name, " ", jump), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					d, people := deskInMemory(t), 0
					d.enforce(`{name: p, default: allow, rules: [{id: zone, when: facts.people > 0, verdict: deny}]}`)
					d.config.LiveFacts = []enforce.LiveFact{{Name: "people", MaxAge: 50 * time.Millisecond,
						Fetch: func(context.Context) (any, time.Time, error) { return people, time.Now(), nil }}}
					pay := clock(d)
					require.NoError(t, d.open())
					defer d.gate.Close()
					assert.True(t, pay(time.Now().Add(jump), 1), "a fresh value counts as old")
					people = 1
					time.Sleep(60 * time.Millisecond)
					assert.False(t, pay(time.Now().Add(jump), 1), "an old value counts as fresh")
				})
			})
		}
	}
}

func TestAnApprovalIsUsedOnceWhenTimeJumps(t *testing.T) {
	d, random := deskInMemory(t), rand.New(rand.NewPCG(*seed, 0))
	require.NoError(t, d.open())
	defer d.gate.Close()
	e := d.gate.Evaluator()
	defer e.Close()
	approved, ran := false, 0
	for range 200 {
		at := time.Now().Add(time.Duration(random.IntN(100)-50) * time.Hour)
		answer, err := e.Eval(t.Context(), fmt.Appendf(nil,
			`{"session":"s","agent":{"role":"support"},"tool":"wire","args":{"order":"A1","amount":1},"time":%q}`, at.Format(time.RFC3339)))
		require.NoError(t, err)
		if answer.Verdict.Runs() {
			ran++
			require.True(t, approved, "it ran without an unused approval")
		}
		if approved = answer.Verdict == verdict.Escalate && random.IntN(2) == 0; approved {
			_, err := d.gate.Inbox().Approve(t.Context(), answer.ID, nil)
			require.NoError(t, err)
		}
	}
	assert.Greater(t, ran, 10)
}
