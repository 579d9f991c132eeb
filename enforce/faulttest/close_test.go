package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// closesUnderLoad closes the gate at a random step of several busy callers.
func (d *desk) closesUnderLoad(random *rand.Rand) {
	t := d.t
	require.NoError(t, d.open())
	var callers sync.WaitGroup
	var steps atomic.Int64
	var closed atomic.Bool
	due, last := make(chan struct{}), 1+random.Int64N(80)
	step := func() {
		if steps.Add(1) == last {
			close(due)
		}
	}
	for range 6 {
		callers.Go(func() {
			for !closed.Load() {
				step()
				ctx, chat, err := d.gate.Start(t.Context(), who("chat"))
				if err != nil {
					continue
				}
				for _, tool := range []string{"get_order", "refund", "search", "read_customer", "wire", "send_email"} {
					step()
					late := closed.Load()
					err := d.do(ctx, "chat", tool, call{Order: "A1", Amount: 9})
					assert.False(t, late && err == nil, "%s ran on a closed gate", tool)
				}
				if ctx, helper, err := d.gate.Start(ctx, who("helper")); err == nil {
					_ = d.do(ctx, "helper", "read_notes", call{})
					_ = helper.Close()
				}
				_ = chat.Close()
			}
		})
	}
	<-due
	assert.NoError(t, d.gate.Close())
	closed.Store(true)
	callers.Wait()
	d.audit()
}

func TestCloseRacesWithCallsAndStarts(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for round := range 20 {
		t.Run(fmt.Sprint("memory ", round), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // which fails if a goroutine is left
				d := deskInMemory(t)
				d.config.Buffered = round%2 == 1
				d.closesUnderLoad(random)
			})
		})
	}
	for round := range *tries {
		t.Run(fmt.Sprint("folder ", round), func(t *testing.T) {
			d := deskIn(t, t.TempDir())
			d.config.Buffered = round%2 == 1
			d.closesUnderLoad(random)
		})
	}
}

func TestCloseEndsAWaitForApproval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := deskInMemory(t)
		require.NoError(t, d.open())
		ctx, _, err := d.gate.Start(context.Background(), who("chat"))
		require.NoError(t, err)
		answer := make(chan error)
		go func() { answer <- d.do(enforce.WaitForApproval(ctx), "chat", "wire", call{Order: "A1", Amount: 1}) }()
		synctest.Wait()
		require.NoError(t, d.gate.Close())
		var refusal *enforce.Refusal
		require.ErrorAs(t, <-answer, &refusal)
		assert.Equal(t, verdict.GuardFault, refusal.Rule)
	})
}
