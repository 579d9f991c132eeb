package approval

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/internal/persontest"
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

// approved returns a request as the store has it once a listed person has signed.
func approved(t *testing.T, k *Keeper) (*Held, *Roster) {
	key := persontest.Key(t)
	roster := &Roster{People: []policy.Person{{Name: "lead", Key: key.Public()}}, Unconfined: true}
	require.NoError(t, k.Publish(t.Context(), roster, ""))
	h, err := k.Inbox().Approve(t.Context(), try(t, k, "pay", aPerson, roster).ID, key)
	require.NoError(t, err)
	require.Equal(t, Approved, try(t, k, "pay", aPerson, roster).State)
	return h, roster
}

func TestAnApprovalThatIsPutBackReleasesNothing(t *testing.T) {
	for name, end := range map[string]func(gate, other *Keeper, id string, roster *Roster) error{
		"used": func(gate, _ *Keeper, id string, roster *Roster) error { return gate.Use(t.Context(), id, roster) },
		"rejected": func(gate, _ *Keeper, id string, _ *Roster) error {
			_, err := gate.Inbox().Reject(t.Context(), id, nil, "")
			return err
		},
		"seen to be used elsewhere": func(gate, other *Keeper, id string, roster *Roster) error {
			err := other.Use(t.Context(), id, roster)
			try(t, gate, "pay", aPerson, roster)
			return err
		},
	} {
		s := store.NewMemory()
		gate := keeperOn(s)
		h, roster := approved(t, gate)
		require.NoError(t, end(gate, keeperOn(s), h.ID, roster))
		rewrite(t, s, h)
		require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error { return tx.Put(actKeys+h.Act, []byte(h.ID), 0) }))

		assert.ErrorIs(t, gate.Use(t.Context(), h.ID, roster), ErrSpent, name)
		again := try(t, gate, "pay", aPerson, roster)
		assert.Equal(t, Pending, again.State, name)
		assert.NotEqual(t, h.ID, again.ID, name)
	}
}

func TestTheStoreCannotMakeAnApprovalLastLonger(t *testing.T) {
	for after, want := range map[time.Duration]State{time.Hour - time.Microsecond: Approved, time.Hour: Expired} {
		synctest.Test(t, func(t *testing.T) {
			s := store.NewMemory()
			h, roster := approved(t, keeperOn(s))
			h.Expires = h.Expires.Add(time.Hour)
			rewrite(t, s, h)
			time.Sleep(after)
			assert.Equal(t, want, try(t, keeperOn(s), "pay", aPerson, roster).State)
		})
	}
}

func TestSpentApprovalsAreForgottenOnlyOnceTheyHaveExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spent := newSpent(time.Hour)
		var ids []string
		for range 6000 {
			time.Sleep(6 * time.Second)
			ids = append(ids, newID(time.Now()))
			require.False(t, spent.add(ids[len(ids)-1], true, time.Now()))
			require.True(t, spent.has(ids[max(0, len(ids)-600)]))
		}
		assert.LessOrEqual(t, len(spent.ids), 2*601)
	})
}

// A watched store does something more after each commit.
type watched struct {
	store.Store
	then func()
}

func (s *watched) Update(ctx context.Context, fn func(store.Tx) error) error {
	defer s.then()
	return s.Store.Update(ctx, fn)
}

func TestAnApprovalIsUsedThoughAnotherTrySeesThatFirst(t *testing.T) {
	s := &watched{store.NewMemory(), func() {}}
	k := keeperOn(s)
	h, roster := approved(t, k)
	s.then = func() {
		_, err := k.Peek(t.Context(), h, roster)
		require.NoError(t, err)
	}
	require.NoError(t, k.Use(t.Context(), h.ID, roster))
}
