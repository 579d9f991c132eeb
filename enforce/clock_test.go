package enforce_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A skewed store has another time than this machine, as a fleet's may.
type skewed struct {
	store.Store
	by atomic.Int64
}

func (s *skewed) Now() time.Time { return s.Store.Now().Add(time.Duration(s.by.Load())) }

func TestDeadlinesAndEntriesGoByTheStoresClock(t *testing.T) {
	for _, by := range []time.Duration{-72 * time.Hour, 72 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			config := inMemory(t, allowAll+"tools: {wire: {irreversible: true}}")
			clock := &skewed{Store: config.Store}
			clock.by.Store(int64(by))
			config.Store, config.HoldFor = clock, 10*time.Minute
			d := openDesk(t, config)

			d.approve(d.held("wire", `{"n": 1}`, verdict.GuardIrreversible), nil)
			d.runs("wire", `{"n": 1}`, "")
			id := d.held("wire", `{"n": 2}`, verdict.GuardIrreversible)
			require.Len(t, d.pending(), 1)
			assert.WithinDuration(t, clock.Now().Add(config.HoldFor), d.pending()[0].Expires, time.Minute)
			prompt, late := d.bind("look", `{"n": 1}`, 5*time.Minute), d.bind("look", `{"n": 2}`, 5*time.Minute)
			assert.Empty(t, d.acknowledge(prompt, enforce.Ack{Applied: verdict.Allow}))
			require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "other"}))
			require.NoError(t, d.Unfreeze(d.ctx, verdict.PerAgent, "other", nil))
			require.NotEmpty(t, d.alerts())
			assert.WithinDuration(t, clock.Now(), d.alerts()[0].Time, time.Minute)

			clock.by.Add(int64(11 * time.Minute))
			h, err := d.Inbox().Get(d.ctx, id)
			require.NoError(t, err)
			assert.Equal(t, approval.Expired, h.State)
			assert.Equal(t, evidence.TooLate, d.acknowledge(late, enforce.Ack{Applied: verdict.Allow}))
			for _, kind := range []string{audit.KindDecision, audit.KindOutcome, "approval", "freeze", "unfreeze"} {
				assert.WithinDuration(t, clock.Now(), d.entries(kind)[0].Time, time.Hour, kind)
			}
		})
	}
}

func TestALoopEndsWithAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, allowAll)
		restart := func(pause time.Duration) {
			require.NoError(t, d.Close())
			time.Sleep(pause)
			d = openDesk(t, d.config)
		}
		for range 2 {
			for range 5 {
				d.runs("look", "", "the same")
				restart(30*time.Minute - time.Second)
			}
			d.refuses("look", "", verdict.Deny, "guard:loop")
			restart(time.Second)
		}
	})
}
