package enforce_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/verdict"
)

func TestAFreezeCoversWhomItNamesAndTheirHelpers(t *testing.T) {
	for extent, want := range map[string]string{
		"session": "self helper",
		"agent":   "self helper twin",
		"role":    "self helper twin peer",
		"fleet":   "self helper twin peer stranger",
	} {
		d := newDesk(t, allowAll+`rules: [{id: stop, when: tool == "launch", verdict: freeze, freezes: `+extent+`}]`)
		helper, _, err := d.Start(d.ctx, enforce.SessionConfig{Agent: "helper", Role: "aide"})
		require.NoError(t, err)
		twin, _ := start(t, d.Gate, enforce.SessionConfig{Agent: "clerk-1", Role: "clerk"})
		peer, _ := start(t, d.Gate, enforce.SessionConfig{Agent: "clerk-2", Role: "clerk"})
		stranger, _ := start(t, d.Gate, enforce.SessionConfig{Agent: "cook-1", Role: "cook"})

		assert.Equal(t, verdict.Freeze, d.Check(d.ctx, "launch", nil).Verdict)
		d.runs("look", "", "asking freezes nobody")
		d.refuses("launch", "", verdict.Freeze, "stop")
		for name, ctx := range map[string]context.Context{"self": d.ctx, "helper": helper, "twin": twin, "peer": peer, "stranger": stranger} {
			if d.Check(ctx, "look", nil).Rule == verdict.GuardFrozen {
				assert.Contains(t, want, name, extent)
			} else {
				assert.NotContains(t, want, name, extent)
			}
		}
		_, err = d.session.Handoff(d.ctx, enforce.Handoff{Agent: "helper", Role: "aide"})
		refusal(t, err, verdict.Deny, "guard:frozen")
		require.NoError(t, d.Close())
		openDesk(t, d.config).refuses("look", "", verdict.Deny, "guard:frozen")
	}
}

func TestAFreezeEndsCallsInFlightInAnotherGate(t *testing.T) {
	lead := persontest.Key(t)
	config := enforce.Config{Dir: t.TempDir(), Policy: compile(t, payments+fmt.Sprintf("people: [{name: lead, key: %q}]", lead.Public()))}
	d := openDesk(t, config)
	watchdog, err := enforce.Attach(t.Context(), enforce.Config{Dir: config.Dir})
	require.NoError(t, err)
	defer watchdog.Close()

	running, err := d.Begin(d.ctx, "crunch", nil)
	require.NoError(t, err)
	done := running.Context().Done()
	unwatched, err := d.Begin(d.ctx, "crunch", nil)
	require.NoError(t, err)
	otherCtx, _ := start(t, d.Gate, enforce.SessionConfig{Agent: "clerk-2"})
	other, err := d.Begin(otherCtx, "crunch", nil)
	require.NoError(t, err)
	waited := make(chan error)
	go func() {
		_, err := d.Begin(enforce.WaitForApproval(d.ctx), "pay", payAda)
		waited <- err
	}()

	require.NoError(t, watchdog.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerAgent, Name: "clerk-1", By: "watchdog"}))
	<-done
	assert.ErrorIs(t, context.Cause(running.Context()), enforce.ErrFrozen)
	assert.ErrorIs(t, context.Cause(unwatched.Context()), enforce.ErrFrozen)
	assert.NoError(t, other.Context().Err())
	refusal(t, <-waited, verdict.Deny, "guard:frozen")
	for _, call := range []*enforce.Call{running, unwatched, other} {
		require.NoError(t, errorOf(call.End(nil, nil)))
	}

	assert.ErrorContains(t, watchdog.Unfreeze(t.Context(), verdict.PerAgent, "clerk-1", nil), "SSH key")
	assert.Error(t, watchdog.Unfreeze(t.Context(), verdict.PerAgent, "clerk-1", persontest.Key(t)))
	d.refuses("look", "", verdict.Deny, "guard:frozen")
	require.NoError(t, watchdog.Unfreeze(t.Context(), verdict.PerAgent, "clerk-1", lead))
	d.runs("look", "", "")
	assert.Contains(t, string(d.entries("unfreeze")[0].Raw), `"by":"lead"`)
}

func TestAFreezeThatCannotBeStoredStillHolds(t *testing.T) {
	d, s, _ := shakyDesk(t, allowAll+`rules: [{id: stop, when: tool == "launch", verdict: freeze}]`)
	s.readOnly.Store(true)
	assert.ErrorIs(t, d.refuses("launch", "", verdict.Freeze, "stop"), errDisk)
	assert.Equal(t, verdict.Deny, d.Check(d.ctx, "look", nil).Verdict)
	s.readOnly.Store(false)
	d.refuses("look", "", verdict.Deny, "guard:frozen")
	openDesk(t, d.config).refuses("look", "", verdict.Deny, "guard:frozen")
}

func TestClosingTheGateEndsCallsThatNoFreezeCouldReach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, payments)
		watched, err := d.Begin(d.ctx, "crunch", nil)
		require.NoError(t, err)
		require.NoError(t, watched.Context().Err())
		unwatched, err := d.Begin(d.ctx, "crunch", nil)
		require.NoError(t, err)
		require.NoError(t, d.Close())
		assert.ErrorContains(t, context.Cause(watched.Context()), "closed")
		assert.ErrorContains(t, context.Cause(unwatched.Context()), "closed")
	})
}
