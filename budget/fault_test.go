package budget

import (
	"bufio"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
	"github.com/stilegate/stilegate/verdict"
)

const (
	works = iota
	fails
	seemsToFail
)

var errFlaky = errors.New("the write failed")

type flaky struct {
	store.Store
	mode atomic.Int32
}

func (f *flaky) Update(ctx context.Context, fn func(store.Tx) error) error {
	switch f.mode.Load() {
	case fails:
		return f.Store.Update(ctx, func(tx store.Tx) error { return errors.Join(fn(tx), errFlaky) })
	case seemsToFail:
		return errors.Join(f.Store.Update(ctx, fn), errFlaky)
	}
	return f.Store.Update(ctx, fn)
}

func TestFailedWritesLoseAndAddNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for seed := range uint64(50) {
			random, s, b := rand.New(rand.NewPCG(seed, 0)), &flaky{Store: store.NewMemory()}, capOf(2000, verdict.PerFleet, 0)
			l, spent := ledgerOn(t, s), 0
			a := l.Account(Owner{})
			for range 200 {
				s.mode.Store(random.Int32N(3))
				if n := 1 + random.IntN(25); random.IntN(5) == 0 {
					spent += n
					_ = a.Report(bg, noon, cost(b, n)) // kept although it fails
				} else if a.Reserve(bg, noon, cost(b, n), new(Reservation)) == nil {
					spent += n
					require.LessOrEqual(t, spent, 2000)
				}
			}
			s.mode.Store(works)
			require.NoError(t, l.Close())
			require.ErrorIs(t, a.Check(bg, noon, cost(b, 1)), errClosed)
			u := usageOf(t, ledgerOn(t, s), b)
			require.Equal(t, amount(spent).String(), u.Used.Add(u.Leased).String(), "seed %d", seed)
		}
	})
}

func TestLinearizable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 600
		model := porcupine.Model{
			Init: func() any { return 0 },
			Step: func(state, input, output any) (bool, any) { // a negative input is a refund
				next := state.(int) + input.(int)
				if output.(bool) {
					return next <= limit, next
				}
				return next > limit, state
			},
		}
		for seed := range uint64(20) {
			s, b := store.NewMemory(), capOf(limit, verdict.PerFleet, 0)
			ledgers := []*Ledger{ledgerOn(t, s), ledgerOn(t, s)}
			var history [4][]porcupine.Operation
			var clock atomic.Int64
			var wg sync.WaitGroup
			for id := range history {
				wg.Go(func() {
					random, a := rand.New(rand.NewPCG(seed, uint64(id))), ledgers[id%2].Account(Owner{})
					note := func(n int, op func() bool) bool {
						start, ok := clock.Add(1), op()
						history[id] = append(history[id], porcupine.Operation{ClientId: id, Input: n, Call: start, Output: ok, Return: clock.Add(1)})
						return ok
					}
					for range 60 {
						n, r := []int{1, 1, 2, 3, 40}[random.IntN(5)], new(Reservation)
						if note(n, func() bool { return reserved(t, a, noon, cost(b, n), r) }) && random.IntN(3) == 0 {
							note(-n, func() bool { return assert.NoError(t, r.Refund(bg)) })
						}
					}
				})
			}
			wg.Wait()
			var all []porcupine.Operation
			for _, ops := range history {
				all = append(all, ops...)
			}
			require.True(t, porcupine.CheckOperations(model, all), "seed %d", seed)
		}
	})
}

var shared = capOf(3000, verdict.PerFleet, 0)

func ledgerAt(t *testing.T, path string) *Ledger {
	s, err := sqlite.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return ledgerOn(t, s)
}

// spender runs this test again as a process that prints a dot for each call
// let through, and returns their number. With killAt above 0 it is killed then.
func spender(t *testing.T, path string, killAt int) (calls int) {
	child := exec.Command(os.Args[0], "-test.run=^TestProcesses$")
	child.Env = append(os.Environ(), "BUDGET_STATE="+path)
	out, err := child.StdoutPipe()
	if !assert.NoError(t, err) || !assert.NoError(t, child.Start()) {
		return 0
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if lines.Text() == "." {
			if calls++; calls == killAt {
				assert.NoError(t, child.Process.Kill())
			}
		}
	}
	if err := child.Wait(); killAt == 0 {
		assert.NoError(t, err)
	}
	return calls
}

func TestProcesses(t *testing.T) {
	if path := os.Getenv("BUDGET_STATE"); path != "" {
		for a := ledgerAt(t, path).Account(Owner{}); passes(t, a, noon, cost(shared, 1)); {
			os.Stdout.WriteString(".\n")
		}
		return
	}
	path := filepath.Join(t.TempDir(), "state.db")
	var calls atomic.Int64
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { calls.Add(int64(spender(t, path, 0))) })
	}
	wg.Wait()
	assert.EqualValues(t, 3000, calls.Load())
}

func TestAKillForfeitsOneLeaseAtMost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for kills := 0; kills < 200; {
		path := filepath.Join(t.TempDir(), "state.db")
		l, before := ledgerAt(t, path), int64(0)
		for ; kills < 200 && before < 2000; kills++ {
			calls := int64(spender(t, path, 1+random.IntN(70)))
			jobs, err := l.scan(bg, shared, noon.UnixMicro())
			require.NoError(t, err)
			used, err := jobs[0].record.used(jobs[0].terms, 0).amount().Int64()
			require.NoError(t, err)
			require.GreaterOrEqual(t, used-before, calls)
			require.LessOrEqual(t, used-before, calls+30)
			before = used
		}
	}
}

// deaf never tells its watchers, like a process that has stopped.
type deaf struct{ store.Store }

func (deaf) Watch(string, func(string)) func() { return func() {} }

func TestADeadHolderIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, b := store.NewMemory(), capOf(1000, verdict.PerFleet, 0)
		require.True(t, passes(t, ledgerOn(t, deaf{s}).Account(Owner{}), noon, cost(b, 1)))
		l := ledgerOn(t, s)
		require.False(t, passes(t, l.Account(Owner{}), noon, cost(b, 991)))
		before := l.seq
		require.False(t, passes(t, l.Account(Owner{}), noon, cost(b, 991)))
		assert.Equal(t, before+1, l.seq, "one attempt")
		assert.True(t, passes(t, l.Account(Owner{}), noon, cost(b, 990)))
	})
}

func TestLeasesGoBackWhenIdleOrClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledgerOn(t, store.NewMemory())
		a := l.Account(Owner{Session: "s"})
		require.True(t, passes(t, a, noon, append(cost(capOf(1000, verdict.PerSession, 0), 1), cost(capOf(1000, verdict.PerFleet, 0), 1)...)))
		require.NoError(t, a.Close())
		for range 2 {
			assert.Len(t, l.counters, 1)
			require.NoError(t, l.tick(bg, time.Now()))
		}
		assert.Empty(t, l.counters)
		assert.Empty(t, l.accounts)
	})
}
