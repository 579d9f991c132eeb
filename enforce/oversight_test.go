package enforce_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/verdict"
)

// under returns config with a policy of that name, whose one person has the key, if any.
func under(t testing.TB, config enforce.Config, name string, key *person.Key) enforce.Config {
	src := strings.Replace(payments, "name: test", "name: "+name, 1)
	if key != nil {
		src += fmt.Sprintf("people: [{name: lead, key: %q}]", key.Public())
	}
	config.Policy = compile(t, src)
	return config
}

// lifts reports whether the key can lift a freeze.
func (d *desk) lifts(key *person.Key) bool {
	require.NoError(d.t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "other"}))
	return d.Unfreeze(d.ctx, verdict.PerAgent, "other", key) == nil
}

func TestRenamingAPolicyRetiresItsPeople(t *testing.T) {
	first, second, third, state := persontest.Key(t), persontest.Key(t), persontest.Key(t), inMemory(t, allowAll)
	require.NoError(t, open(t, under(t, state, "one", first)).Close())

	d := openDesk(t, under(t, state, "two", second))
	assert.False(t, d.lifts(first), "across a restart")
	assert.True(t, d.lifts(second))

	require.NoError(t, d.SetPolicy(d.ctx, under(t, state, "three", third).Policy))
	assert.False(t, d.lifts(second), "in a running gate")
	assert.False(t, d.lifts(nil))
	assert.True(t, d.lifts(third))

	require.NoError(t, d.SetPolicy(d.ctx, under(t, state, "four", nil).Policy))
	assert.True(t, d.lifts(nil), "with the last person gone, the owner decides")
}

func TestPeopleStayWhileAGateEnforcesTheirPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, state := persontest.Key(t), persontest.Key(t), inMemory(t, allowAll)
		one, two := openDesk(t, under(t, state, "one", first)), openDesk(t, under(t, state, "two", second))
		time.Sleep(2 * time.Minute)
		assert.True(t, two.lifts(first))
		assert.True(t, two.lifts(second))
		id := one.held("pay", payAda, "guard:irreversible")

		require.NoError(t, one.Close())
		time.Sleep(time.Minute)
		assert.False(t, two.lifts(first))
		assert.Error(t, two.Inbox().CanApprove(two.ctx, id, second))
		two.approve(id, first)

		for _, name := range []string{"other", "two"} {
			ownerless := openDesk(t, under(t, state, name, nil))
			synctest.Wait()
			assert.False(t, ownerless.lifts(nil), name)
		}
	})
}

func TestAGateThatLagsBringsNobodyBack(t *testing.T) {
	left, stays, state := persontest.Key(t), persontest.Key(t), inMemory(t, allowAll)
	lagging, current := openDesk(t, under(t, state, "test", left)), openDesk(t, under(t, state, "test", stays))
	lagging.held("pay", payAda, "guard:irreversible")
	assert.False(t, current.lifts(left))
	assert.True(t, current.lifts(stays))
}

func TestAnAttachedGateNamesNoPeople(t *testing.T) {
	lead, stranger, state := persontest.Key(t), persontest.Key(t), inMemory(t, allowAll)
	d := openDesk(t, under(t, state, "test", lead))
	for _, config := range []enforce.Config{under(t, state, "test", nil), under(t, state, "test", stranger), under(t, state, "other", stranger)} {
		office, err := enforce.Attach(t.Context(), config)
		require.NoError(t, err)
		assert.ErrorContains(t, office.SetPolicy(t.Context(), config.Policy), "attached")
		_, err = office.Usage(t.Context())
		require.NoError(t, err)
		require.NoError(t, office.Close())
		assert.False(t, d.lifts(nil))
		assert.False(t, d.lifts(stranger))
		assert.True(t, d.lifts(lead))
	}
}

func TestAnEarlyDraftDoesNotOutrankThePeopleInForce(t *testing.T) {
	strangers, d := newDuo(t), newDesk(t, allowAll)
	number := strangers.shadow(t, d.Gate, allowAll+strangers.people())
	require.NoError(t, d.SetPolicy(d.ctx, compile(t, allowAll+newDuo(t).people())))
	_, err := d.Registry().Sign(d.ctx, number, strangers.signer)
	require.NoError(t, err)
	_, err = d.Registry().Promote(d.ctx, number)
	assert.ErrorIs(t, err, registry.ErrNotReady)
	assert.ErrorContains(t, err, "none of theirs")
}
