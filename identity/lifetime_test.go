package identity

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func TestTokensExpireAndGrantsRenew(t *testing.T) {
	f := newFleet(t)
	grants, token := f.chain(3)
	must(f.there.Verify(ctx, token))
	f.now = f.now.Add(time.Hour)
	_, _, err := f.there.Accept(ctx, Claim{Token: token, Session: "x"})
	require.ErrorIs(t, err, errExpired)

	for range 5 {
		f.now = f.now.Add(29 * time.Minute)
		c := must(f.verifier().Verify(must(grants[1].Handoff(ctx, worker(2), Parcel{})), f.now))
		assert.GreaterOrEqual(t, c.Expires().Sub(f.now), 30*time.Minute)
		assert.Len(t, c.Links(), 3)
	}
}

func TestShortestLifetime(t *testing.T) {
	f := newFleet(t)
	f.open(Options{Lifetime: 4 * time.Second})
	_, err := Open(ctx, f.store, Options{Secret: [32]byte{1}, Lifetime: 4*time.Second - 1})
	assert.ErrorContains(t, err, "at least 4 seconds")
}

func TestUntilIsNeverRenewed(t *testing.T) {
	f, l := newFleet(t), worker(1)
	l.Until = f.now.Add(2 * time.Hour)
	child := must(f.accept(must(f.planner().Handoff(ctx, l, Parcel{})), "w").Delegate(ctx, worker(2), nil))
	f.now = l.Until.Add(-time.Second)
	assert.Equal(t, l.Until, must(f.here.Verify(ctx, must(child.token(ctx)))).Expires())
	f.now = l.Until
	require.ErrorIs(t, child.Valid(ctx), errExpired)
	_, err := child.Result(ctx, Parcel{})
	require.ErrorIs(t, err, errExpired)
}

func TestRevocationStopsAllThatCameFromIt(t *testing.T) {
	for _, kind := range []string{"grant", "agent", "key"} {
		f := newFleet(t)
		grants, token := f.chain(4)
		grants = append(grants, must(grants[2].Delegate(ctx, worker(9), nil)))
		sibling := must(grants[0].Delegate(ctx, worker(8), nil))
		for _, g := range grants {
			require.NoError(t, g.Valid(ctx))
		}
		must(f.there.Verify(ctx, token))

		l := grants[1].Links()[1]
		subject := map[string]Subject{"grant": GrantSubject(l.ID), "agent": AgentSubject(l.Agent), "key": KeySubject(l.Key)}[kind]
		require.NoError(t, f.here.Revoke(ctx, subject))
		require.NoError(t, f.store.Sync(ctx))
		require.NoError(t, grants[0].Valid(ctx))
		require.NoError(t, sibling.Valid(ctx))
		for _, g := range grants[1:] {
			require.ErrorIs(t, g.Valid(ctx), errRevoked, kind)
			_, err := g.Delegate(ctx, worker(7), nil)
			require.ErrorIs(t, err, errRevoked)
			_, err = f.open(Options{}).Resume(ctx, must(g.Record()), nil)
			require.ErrorIs(t, err, errRevoked)
		}
		_, err := f.there.Verify(ctx, token)
		require.ErrorIs(t, err, errRevoked)
		assert.Equal(t, []Subject{subject}, must(f.there.Revoked(ctx)))

		require.NoError(t, f.here.Reinstate(ctx, subject))
		require.NoError(t, grants[3].Valid(ctx))
	}
}

func TestRevokedDefaultKeyStaysRevokedUntilAFreshStart(t *testing.T) {
	f := newFleet(t)
	planner := f.planner()
	require.NoError(t, f.there.Revoke(ctx, KeySubject(must(f.there.AgentKey(ctx, "planner-1")))))
	must(f.there.Rotate(ctx, nil, 0))
	require.ErrorIs(t, planner.Valid(ctx), errRevoked)
	require.NoError(t, f.planner().Valid(ctx))
}

func TestRotation(t *testing.T) {
	f := newFleet(t)
	grants, early := f.chain(3)
	late := must(grants[1].Handoff(ctx, worker(2), Parcel{}))
	old := must(f.here.Verify(ctx, late)).Authority()
	require.ErrorContains(t, f.here.Revoke(ctx, KeySubject(old)), "rotate first")

	key := must(f.here.Rotate(ctx, nil, 10*time.Minute))
	child := f.accept(early, "in the overlap")
	f.now = f.now.Add(10 * time.Minute)
	_, err := f.here.Verify(ctx, late)
	require.ErrorContains(t, err, "retired")

	token := must(child.Handoff(ctx, worker(3), Parcel{}))
	must(NewVerifier(key).Verify(token, f.now))
	_, err = NewVerifier(old).Verify(token, f.now)
	require.ErrorContains(t, err, "another authority")
	f.accept(token, "after")

	require.NoError(t, f.here.Revoke(ctx, KeySubject(old)))
	require.ErrorIs(t, child.Valid(ctx), errRevoked)
}

func TestAuthorityWithItsOwnSigner(t *testing.T) {
	f, key := newFleet(t), GenerateKey()
	var rotations []Subject
	o := Options{Signer: key, Log: func(_ string, s Subject) error { rotations = append(rotations, s); return nil }}
	f.open(o)
	f.here = f.open(o)
	assert.Equal(t, []Subject{KeySubject(key.PublicKey())}, rotations)
	_, err := f.here.Rotate(ctx, key, 0)
	require.ErrorContains(t, err, "already")

	f.now = f.now.Add(time.Hour)
	grants, token := f.chain(3) // the worker's process does not hold the key
	must(NewVerifier(key.PublicKey()).Verify(token, f.now))
	f.now = f.now.Add(time.Hour)
	_, err = grants[1].token(ctx)
	require.ErrorContains(t, err, "does not hold")
}

func TestResume(t *testing.T) {
	f, key := newFleet(t), GenerateKey()
	g := must(f.planner().Delegate(ctx, worker(1), key))
	record := must(g.Record())
	must(f.here.Rotate(ctx, nil, 0))
	f.now = f.now.Add(1000 * time.Hour)

	resumed := must(f.there.Resume(ctx, record, key))
	assert.Equal(t, record, must(resumed.Record()))
	f.accept(must(resumed.Handoff(ctx, worker(2), Parcel{})), "x")
	_, err := f.there.Resume(ctx, record, nil)
	require.ErrorIs(t, err, errHolder)
	record[40] ^= 1
	_, err = f.there.Resume(ctx, record, key)
	require.ErrorIs(t, err, errInvalid)
}

func TestNothingIsValidWithoutTheStore(t *testing.T) {
	f := newFleet(t)
	grants, _ := f.chain(3)
	assert.Zero(t, testing.AllocsPerRun(1000, func() { require.NoError(t, grants[1].Valid(ctx)) }))
	require.NoError(t, f.here.Revoke(ctx, AgentSubject("someone/else")))
	require.NoError(t, f.store.Close())
	for range 2 {
		require.ErrorIs(t, grants[1].Valid(ctx), store.ErrClosed)
	}
	f.here.Close()
	require.ErrorContains(t, grants[0].Valid(ctx), "closed")
}

// Whichever key stops a grant, from before a rotation or after, stops all below it.
func TestRevokedKeyStopsAllBelowAcrossARotation(t *testing.T) {
	for _, name := range []string{"authority", "planner-1", "worker-1"} {
		for _, rotated := range []bool{false, true} {
			if name == "authority" && rotated {
				continue // its present key cannot be revoked
			}
			f := newFleet(t)
			grants, early := f.chain(3)
			before := f.accept(early, "before")
			key := must(f.here.AgentKey(ctx, name))
			if name == "authority" {
				key = must(f.here.Keys(ctx))[0].Key
			}
			if must(f.here.Rotate(ctx, nil, time.Hour)); rotated {
				key = must(f.here.AgentKey(ctx, name))
			}
			after := f.accept(must(grants[1].Handoff(ctx, worker(3), Parcel{})), "after")
			waiting := must(after.Handoff(ctx, worker(4), Parcel{}))
			must(f.here.Verify(ctx, waiting))

			require.NoError(t, f.here.Revoke(ctx, KeySubject(key)))
			for i, g := range []*Grant{grants[1], before, after} {
				assert.ErrorIs(t, g.Valid(ctx), errRevoked, "%s %v %d", name, rotated, i)
			}
			_, err := f.here.Verify(ctx, waiting)
			assert.ErrorIs(t, err, errRevoked, "%s %v", name, rotated)
		}
	}
}

func TestRenewalIsLoggedFirst(t *testing.T) {
	f := newFleet(t)
	var logged []string
	var fault error
	f.here = f.open(Options{Log: func(change string, s Subject) error {
		logged = append(logged, change+" "+s.name)
		return fault
	}})
	planner := f.planner()
	must(planner.token(ctx))
	must(planner.token(ctx))
	assert.Empty(t, logged)

	f.now = f.now.Add(time.Hour)
	must(planner.token(ctx))
	assert.Equal(t, []string{"renewal " + planner.Links()[0].ID}, logged)

	f.now, fault = f.now.Add(time.Hour), assert.AnError
	_, err := planner.token(ctx)
	require.ErrorIs(t, err, fault)
}
