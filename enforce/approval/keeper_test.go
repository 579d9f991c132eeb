package approval

import (
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

var (
	aPerson    = policy.Approvers{Rule: "large", Count: 1}
	theUser    = policy.Approvers{Rule: "consent", Count: 1, User: true}
	unconfined = &Roster{Unconfined: true}
)

func keeperOn(s store.Store) *Keeper {
	return NewKeeper(s, time.Hour, func(*audit.Event) error { return nil }, func(step func() error) error { return step() })
}

// try is what the gate does with an escalated call.
func try(t *testing.T, k *Keeper, act string, need policy.Approvers, roster *Roster) *Held {
	h, _, err := k.Hold(t.Context(), &Held{Act: act, Args: []byte("{}"), Needs: []policy.Approvers{need}}, roster)
	require.NoError(t, err)
	return h
}

func rewrite(t *testing.T, s store.Store, h *Held) {
	require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return save(tx, h, s.Now()) }))
}

func TestTheStoreHasNoSayInWhoMustApprove(t *testing.T) {
	s := store.NewMemory()
	k := keeperOn(s)
	h := try(t, k, "pay", aPerson, unconfined)
	h.State, h.Needs = Approved, nil
	rewrite(t, s, h)
	assert.Equal(t, Pending, try(t, k, "pay", aPerson, unconfined).State)
}

func TestAnApprovalIsForItsOwnAct(t *testing.T) {
	s := store.NewMemory()
	k := keeperOn(s)
	small := try(t, k, "small", theUser, unconfined)
	_, err := k.Inbox().Answer(t.Context(), small.ID, true, "")
	require.NoError(t, err)
	require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Put(actKeys+"large", []byte(small.ID), 0) }))
	assert.Equal(t, Pending, try(t, k, "large", theUser, unconfined).State)
}

func TestWhereAgentsCanWriteTheStoreOnlyTheGateTakesTheUsersWord(t *testing.T) {
	s := store.NewMemory()
	gate, other := keeperOn(s), keeperOn(s)
	id := try(t, gate, "pay", theUser, unconfined).ID
	_, err := other.Inbox().Answer(t.Context(), id, true, "")
	require.NoError(t, err)
	assert.Equal(t, Approved, try(t, gate, "pay", theUser, &Roster{}).State, "where all agents are confined")
	assert.True(t, try(t, gate, "pay", theUser, unconfined).AsksUser())

	approved, err := gate.Inbox().Answer(t.Context(), id, true, "")
	require.NoError(t, err)
	assert.Equal(t, Approved, try(t, gate, "pay", theUser, unconfined).State)
	require.NoError(t, gate.Use(t.Context(), id, unconfined))
	rewrite(t, s, approved)
	assert.True(t, try(t, gate, "pay", theUser, unconfined).AsksUser(), "a yes is used once")
}

func TestTheUsersYesReleasesNoSwappedArguments(t *testing.T) {
	s := store.NewMemory()
	k := keeperOn(s)
	h := try(t, k, "pay", theUser, unconfined)
	h.Args = []byte(`{"to":"mallory"}`)
	rewrite(t, s, h)
	_, err := k.Inbox().Answer(t.Context(), h.ID, true, "")
	require.NoError(t, err)
	h = try(t, k, "pay", theUser, unconfined)
	assert.True(t, h.AsksUser())
	assert.JSONEq(t, "{}", string(h.Args))
}

func TestAnExpiredCallIsKeptButCostsAListNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory()
		k := keeperOn(s)
		id := try(t, k, "pay", aPerson, &Roster{}).ID
		time.Sleep(time.Hour + keepAfter - time.Second)
		require.NoError(t, s.View(t.Context(), func(r store.Reader) error {
			return r.Scan(pendingKeys, func(string, []byte) error { return assert.AnError })
		}))
		h, err := k.Inbox().Get(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, Expired, h.State)
		time.Sleep(time.Second)
		_, err = k.Inbox().Get(t.Context(), id)
		assert.ErrorIs(t, err, ErrNotFound)
	})
}

func TestLongestReason(t *testing.T) {
	k := keeperOn(store.NewMemory())
	id := try(t, k, "pay", aPerson, &Roster{}).ID
	_, err := k.Inbox().Reject(t.Context(), id, nil, strings.Repeat("x", maxReason+1))
	require.ErrorContains(t, err, "2000 bytes")
	_, err = k.Inbox().Reject(t.Context(), id, nil, strings.Repeat("x", maxReason))
	require.NoError(t, err)
}

func TestWhatOneAgentMayHaveWaiting(t *testing.T) {
	for calls, args := range map[int][]byte{maxCalls: []byte("{}"), 16: make([]byte, maxBytes/16)} {
		synctest.Test(t, func(t *testing.T) {
			k, n := keeperOn(store.NewMemory()), 0
			hold := func(agent string, args []byte) (*Held, error) {
				n++
				call := &Held{Act: strconv.Itoa(n), Args: args, Needs: []policy.Approvers{aPerson}}
				call.Agent.ID = agent
				h, _, err := k.Hold(t.Context(), call, &Roster{})
				return h, err
			}
			room := func(agent string) bool {
				_, err := hold(agent, args)
				if err != nil {
					require.ErrorIs(t, err, ErrFull)
				}
				return err == nil
			}
			first, err := hold("busy", args)
			require.NoError(t, err)
			for range calls - 1 {
				require.True(t, room("busy"))
			}
			_, err = hold("busy", []byte("{}"))
			require.ErrorIs(t, err, ErrFull)
			assert.True(t, room("other"))
			assert.Equal(t, first.ID, try(t, k, first.Act, aPerson, &Roster{}).ID, "a call that waits can be tried again")

			_, err = k.Inbox().Approve(t.Context(), first.ID, nil)
			require.NoError(t, err)
			require.NoError(t, k.Use(t.Context(), first.ID, &Roster{}))
			assert.True(t, room("busy"))
			assert.False(t, room("busy"))
			time.Sleep(2 * time.Hour)
			assert.True(t, room("busy"))
		})
	}
}
