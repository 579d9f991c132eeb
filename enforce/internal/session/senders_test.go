package session

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func worksFor(t *testing.T, s, sender *Session) *Session {
	done, err := s.WorkFor(t.Context(), sender, nil)
	require.NoError(t, err)
	done()
	require.NoError(t, s.Inherit(t.Context(), sender))
	return s
}

func TestSendersGetEachLabelAsItIsGained(t *testing.T) {
	shared := store.NewMemory()
	p := start(t, shared)
	top := p.resume(chat)
	require.NoError(t, learn(t, top, "own", 1))
	middle := worksFor(t, p.ephemeral(), top)
	low := worksFor(t, p.ephemeral(), middle)
	require.NoError(t, top.Release(t.Context(), "own"))
	require.NoError(t, middle.Close())

	before := p.commits.Load()
	for range 2 {
		require.NoError(t, learn(t, low, "found", 3, owner("A1", "jane")))
	}
	assert.Equal(t, before+1, p.commits.Load())
	for _, s := range []*Session{top, start(t, shared).resume(chat)} {
		assert.Equal(t, []string{"found"}, s.Labels(), "what was only inherited does not come back yet")
		assert.True(t, carries(t, s, 3))
		assert.Empty(t, owners(t, s))
	}

	p.down.Store(true)
	require.ErrorIs(t, learn(t, low, "second", 4), errBroken)
	p.down.Store(false)
	require.NoError(t, low.HandBack(t.Context()))
	assert.Equal(t, []string{"found", "own", "second"}, start(t, shared).resume(chat).Labels())
}

func TestWhatAnotherProcessAddsToAWorkerReachesItsSender(t *testing.T) {
	shared := store.NewMemory()
	p := start(t, shared)
	sender := p.ephemeral()
	worker := worksFor(t, p.resume(chat), sender)
	require.NoError(t, learn(t, start(t, shared).resume(chat), "far", 1))
	look(t, worker)
	assert.True(t, carries(t, sender, 1))
}

func TestALabelThatComesWhileAWorkerClosesIsNotLost(t *testing.T) {
	p := start(t, store.NewMemory())
	sender := p.ephemeral()
	worker := worksFor(t, p.ephemeral(), sender)
	require.NoError(t, worker.HandBack(t.Context()))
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
	assert.Len(t, worker.jobs, 1)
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

func TestAWorkerOfAWorkerBringsBackNoLabelThatWasReleasedBeforeItBegan(t *testing.T) {
	p := start(t, store.NewMemory())
	top := p.resume(chat)
	require.NoError(t, learn(t, top, "own", 1))
	middle := worksFor(t, p.ephemeral(), top)
	require.NoError(t, top.Release(t.Context(), "own"))

	require.NoError(t, worksFor(t, p.ephemeral(), middle).HandBack(t.Context()))
	assert.Empty(t, top.Labels())
	require.NoError(t, middle.HandBack(t.Context()))
	assert.True(t, carries(t, top, 1))
}

func TestAWorkerBringsBackWhatItsSenderReleasedAnywhere(t *testing.T) {
	for _, elsewhere := range []bool{false, true} {
		shared := store.NewMemory()
		p := start(t, shared)
		sender := p.resume(chat)
		worker, releaser := worksFor(t, p.ephemeral(), sender), sender
		require.NoError(t, learn(t, worker, "found", 1))
		if elsewhere {
			releaser = start(t, shared).resume(chat)
		}
		require.NoError(t, releaser.Release(t.Context(), "found"))
		require.NoError(t, learn(t, releaser, "found", 2))
		require.False(t, carries(t, sender, 1))

		require.NoError(t, worker.HandBack(t.Context()))
		assert.True(t, carries(t, sender, 1))
	}
}

func TestWhatAWorkerFindsInTheStoreWhileItWritesReachesItsSender(t *testing.T) {
	shared := store.NewMemory()
	p := start(t, shared)
	sender := p.ephemeral()
	worker, far := worksFor(t, p.resume(chat), sender), start(t, shared).resume(chat)
	p.before = func() { require.NoError(t, learn(t, far, "far", 1)) }
	require.NoError(t, learn(t, worker, "near", 2))
	look(t, worker)
	assert.True(t, carries(t, sender, 1))
}

func TestASenderThatComesWhileALabelIsOnItsWayUpGetsIt(t *testing.T) {
	p := start(t, store.NewMemory())
	worker, middle, late := p.ephemeral(), p.ephemeral(), p.ephemeral()
	for _, sender := range []*Session{p.resume(chat), middle} {
		_, err := worker.WorkFor(t.Context(), sender, nil)
		require.NoError(t, err)
	}
	p.before = func() { worksFor(t, middle, late) } // as the first sender stores the label
	require.NoError(t, learn(t, worker, "found", 1))
	assert.True(t, carries(t, late, 1))
}

func TestASenderHasAllThatAWorkerHandsBackWhateverCameBefore(t *testing.T) {
	for seed := range uint64(40) {
		r, shared := rand.New(rand.NewPCG(seed, 0)), store.NewMemory()
		here, there := start(t, shared), start(t, shared)
		type node struct{ s, twin, sender *Session }
		nodes := []node{{s: here.resume(chat), twin: there.resume(chat)}}
		for step := range 60 {
			n, label := nodes[r.IntN(len(nodes))], fmt.Sprint("label", r.IntN(2))
			either := cmp.Or([]*Session{n.s, n.twin}[r.IntN(2)], n.s)
			switch key := (Key{ID: fmt.Sprint(step)}); r.IntN(6) {
			case 0:
				nodes = append(nodes, node{s: worksFor(t, here.ephemeral(), n.s), sender: n.s})
			case 1:
				nodes = append(nodes, node{worksFor(t, here.resume(key), n.s), there.resume(key), n.s})
			case 2:
				require.NoError(t, either.Release(t.Context(), label))
			case 3, 4:
				require.NoError(t, learn(t, either, label, step))
			default:
				look(t, n.s)
				require.NoError(t, n.s.HandBack(t.Context()))
				for i := 0; n.sender != nil && i < step; i++ {
					require.True(t, !carries(t, n.s, i) || carries(t, n.sender, i), "seed %d, step %d", seed, step)
				}
			}
		}
	}
}
