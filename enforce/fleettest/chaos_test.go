package fleettest

import (
	"context"
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

var (
	full = flag.Bool("full", false, "run TestChaos with 1,000 agents and 20 faults")
	seed = flag.Uint64("seed", 1, "for the order and targets of faults")
)

func acted(r report) bool { return r.Tool == "look" }

func TestChaos(t *testing.T) {
	s := size{agents: 40, cap: 1500, faults: 5, think: 200 * time.Millisecond}
	if *full {
		s = size{agents: 1000, cap: 30000, faults: 20, think: 2 * time.Second}
	}
	f := startFleet(t, s)
	f.everyNode(time.Time{}, "acts", acted)
	ctx, stop := context.WithCancel(t.Context())
	var office sync.WaitGroup
	defer office.Wait()
	defer stop()
	var checkpoints [][]byte
	office.Go(func() { f.approveEachOnce(ctx) })
	office.Go(func() {
		for pause(ctx, 300*time.Millisecond) {
			if signed, err := f.config.Log.Read(ctx, "log/checkpoint", nil); err == nil {
				checkpoints = append(checkpoints, signed)
			}
		}
	})

	kills := f.breakThings()
	f.everyNode(time.Now(), "recovers", acted)
	f.change()
	f.everyNode(time.Time{}, "meets the cap", func(r report) bool { return r.Tool == "broke" })
	stop()
	office.Wait()
	f.stop()
	require.NoError(t, f.office.Close())

	storage, secret, err := f.config.Audit()
	require.NoError(t, err)
	verified, err := audit.Verify(t.Context(), storage, audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	require.NotEmpty(t, checkpoints)
	for _, saved := range checkpoints {
		proof, err := audit.ProveConsistency(t.Context(), storage, saved)
		require.NoError(t, err)
		_, err = audit.CheckConsistency(verified.Key, saved, proof)
		require.NoError(t, err)
	}
	t.Logf("%d faults, of which %d kills; %d entries verify, and extend all of %d checkpoints", s.faults, kills, verified.Size, len(checkpoints))
	f.checkActs(f.records(storage, secret), kills)
}

// breakThings takes each kind of fault in turn.
func (f *fleet) breakThings() (kills int) {
	random := rand.New(rand.NewPCG(*seed, 0))
	const kinds = 5
	order := random.Perm(kinds)
	for n := range f.faults {
		i := random.IntN(len(f.nodes))
		link, length := f.nodes[i].link, time.Duration(300+random.IntN(1200))*time.Millisecond
		switch order[n%kinds] {
		case 0:
			f.kill(i)
			f.start(i)
			kills++
		case 1:
			require.NoError(f, f.server.Restart())
		case 2:
			link.Down.Store(true)
			link.Cut()
			time.Sleep(length)
			link.Down.Store(false)
		case 3:
			link.Silent.Store(true)
			time.Sleep(length)
			link.Cut()
			link.Silent.Store(false)
		case 4:
			link.Forgetful.Store(true)
			time.Sleep(length)
			link.Forgetful.Store(false)
		}
		time.Sleep(length / 2)
	}
	return kills
}

// change freezes, thaws and promotes. It measures from before the office's call
// until the last node's verdict shows it.
func (f *fleet) change() (freeze, version time.Duration) {
	began := time.Now()
	require.NoError(f, f.office.Freeze(f.Context(), verdict.Frozen{Extent: verdict.PerAgent, Name: "probe"}))
	freeze = slices.Max(f.everyNode(began, "is frozen", func(r report) bool { return r.Rule == verdict.GuardFrozen }))
	began = time.Now()
	require.NoError(f, f.office.Unfreeze(f.Context(), verdict.PerAgent, "probe", f.signer))
	f.everyNode(began, "is thawed", func(r report) bool { return r.Rule == "default" })

	promote, hash := f.signVersion()
	began = time.Now()
	promote()
	return freeze, slices.Max(f.everyNode(began, "has the version", func(r report) bool { return r.Policy == hash }))
}

// BenchmarkPropagation needs -benchtime=100x or more for its percentiles.
func BenchmarkPropagation(b *testing.B) {
	f := startFleet(b, size{agents: 1000, cap: 1e9, think: 2 * time.Second})
	f.everyNode(time.Time{}, "acts", acted)
	time.Sleep(f.think) // until all have started
	delays := map[string][]time.Duration{}
	for b.Loop() {
		freeze, version := f.change()
		delays["freeze"], delays["version"] = append(delays["freeze"], freeze), append(delays["version"], version)
	}
	for what, all := range delays {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds()*1000, what+"-p50-ms")
		b.ReportMetric(all[(len(all)*99-1)/100].Seconds()*1000, what+"-p99-ms")
	}
}

func (f *fleet) approveEachOnce(ctx context.Context) {
	approved := map[string]bool{}
	for pause(ctx, 50*time.Millisecond) {
		waiting, _ := f.office.Inbox().List(ctx, "", 0) // the database may be away
		for _, h := range waiting {
			if !approved[string(h.Args)] {
				approved[string(h.Args)] = true
				_, _ = f.office.Inbox().Approve(ctx, h.ID, f.signer)
			}
		}
	}
}

// records returns when the log let each act through, but for those that it says had no effect.
func (f *fleet) records(storage audit.Storage, secret []byte) map[string]time.Time {
	records, ids := map[string]time.Time{}, map[audit.ID]string{}
	for e, err := range audit.Read(f.Context(), storage, audit.Query{Secret: secret, Unmasked: true}) {
		require.NoError(f, err)
		switch {
		case e.Decision != nil && e.Decision.Verdict.Runs():
			var a act
			require.NoError(f, json.Unmarshal(e.Content.Args, &a))
			records[a.ID], ids[e.ID] = e.Time, a.ID
		case e.Outcome != nil && e.Outcome.Status == audit.NoEffect:
			delete(records, ids[e.ID])
		}
	}
	return records
}

func (f *fleet) checkActs(records map[string]time.Time, kills int) {
	var spent, wired, fullest int
	var pings []report
	done := map[string]bool{}
	for _, r := range slices.Concat(f.reports[:]...) {
		if r.ID == "" {
			continue
		}
		require.False(f, done[r.ID], "%s %s ran twice", r.Tool, r.ID)
		done[r.ID] = true
		r.At = records[r.ID]
		require.False(f, r.At.IsZero(), "%s %s has no record", r.Tool, r.ID)
		switch r.Tool {
		case "pay":
			spent += r.Amount
		case "wire":
			wired++
		case "ping":
			pings = append(pings, r)
		}
	}
	slices.SortFunc(pings, func(a, b report) int { return a.At.Compare(b.At) })
	for first, sum, i := 0, 0, 0; i < len(pings); i++ {
		for sum += pings[i].Amount; pings[i].At.Sub(pings[first].At) >= pingWindow; first++ {
			sum -= pings[first].Amount
		}
		fullest = max(fullest, sum)
	}
	f.Logf("%d acts, each with its record; %d approvals, each used once; %d of %d spent; fullest window %d of %d", len(done), wired, spent, f.cap, fullest, pingCap)
	assert.LessOrEqual(f, spent, f.cap)
	assert.LessOrEqual(f, fullest, pingCap)
	assert.Greater(f, spent, f.cap*8/10, "%d kills forfeit a lease each, and outages the calls in flight", kills)
	assert.Positive(f, wired)
}
