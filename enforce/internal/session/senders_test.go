package session

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

// worksFor is a handoff that does not keep the sender open.
func worksFor(t *testing.T, s, sender *Session) *Session {
	s.ReportTo(sender)()
	require.NoError(t, s.Inherit(t.Context(), sender))
	return s
}

func TestSendersTakeOnLabelsBeforeTheyNextAct(t *testing.T) {
	p := start(t, store.NewMemory())
	top := p.resume(chat)
	require.NoError(t, learn(t, top, "own", 1))
	middle := worksFor(t, p.ephemeral(), top)
	low := worksFor(t, p.ephemeral(), middle)
	require.NoError(t, top.Release(t.Context(), "own"))
	assert.Empty(t, look(t, top).Labels, "what was only inherited does not come back")

	require.NoError(t, middle.Close())
	require.NoError(t, low.Release(t.Context(), "own"))
	require.NoError(t, learn(t, low, "cleared", 2))
	require.NoError(t, low.Release(t.Context(), "cleared"))
	require.NoError(t, learn(t, low, "found", 3, owner("A1", "jane")))
	assert.Equal(t, []string{"found"}, top.Labels())

	p.down.Store(true)
	require.ErrorIs(t, top.Fill(t.Context(), nil, nil), errBroken)
	p.down.Store(false)
	assert.True(t, carries(t, top, 3))
	assert.Empty(t, owners(t, top))

	require.NoError(t, learn(t, low, "second", 4))
	assert.True(t, carries(t, worksFor(t, p.ephemeral(), top), 4), "a sibling starts with it")
	require.NoError(t, learn(t, low, "third", 5))
	ref, err := top.Export(t.Context(), 0)
	require.NoError(t, err)
	assert.Contains(t, ref.Labels, "third")

	require.NoError(t, learn(t, low, "last", 6))
	require.NoError(t, low.HandBack(t.Context(), top))
	require.NoError(t, low.Close())
	assert.Empty(t, top.news)
}

func TestALabelThatComesWhileAWorkerClosesIsNotLost(t *testing.T) {
	p := start(t, store.NewMemory())
	sender := p.ephemeral()
	worker := worksFor(t, p.ephemeral(), sender)
	require.NoError(t, worker.HandBack(t.Context(), sender))
	require.NoError(t, learn(t, worker, "late", 1))
	require.NoError(t, worker.Close())
	assert.True(t, carries(t, sender, 1))
}

func TestWhatAWorkerKnewBeforeReachesEachSender(t *testing.T) {
	p := start(t, store.NewMemory())
	worker := p.resume(chat)
	require.NoError(t, learn(t, worker, "earlier", 1))
	for range 5 {
		sender := p.ephemeral()
		worksFor(t, worker, sender)
		assert.True(t, carries(t, sender, 1))
		require.NoError(t, sender.Close())
	}
	assert.Len(t, worker.senders, 1)
}

func TestSessionsThatWorkForEachOther(t *testing.T) {
	p := start(t, store.NewMemory())
	ring := []*Session{p.resume(chat), p.ephemeral(), p.ephemeral()}
	var running sync.WaitGroup
	for i, s := range ring {
		worksFor(t, s, ring[(i+1)%len(ring)])
	}
	for i, s := range ring {
		running.Go(func() {
			for n := i; n < 60; n += len(ring) {
				assert.NoError(t, learn(t, s, fmt.Sprint("label", i), n))
				assert.True(t, carries(t, ring[(i+2)%len(ring)], n))
			}
		})
	}
	running.Wait()
}
