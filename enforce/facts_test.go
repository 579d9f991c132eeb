package enforce_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func TestSessionFactsAreACopy(t *testing.T) {
	d := newDesk(t, `
name: facts
rules: [{id: ok, when: facts.limits.rate * 1.5 == 3.0 && "a" in facts.zones, verdict: allow}]`)
	limits := map[string]float64{"rate": 2}
	d.ctx, _ = start(t, d.Gate, enforce.SessionConfig{Facts: map[string]any{"limits": limits, "zones": []string{"a"}}})
	limits["rate"] = 9
	d.runs("move", "", "")

	_, _, err := d.Start(t.Context(), enforce.SessionConfig{Facts: map[string]any{"f": func() {}}})
	assert.ErrorContains(t, err, "not JSON")
}

func TestFactsForOneCallAddAndReplaceNone(t *testing.T) {
	d := newDesk(t, `
name: facts
rules: [{id: ok, when: facts.customer == "ada" && facts.zone == "north", verdict: allow}]`)
	d.refuses("move", "", verdict.Deny, "default")
	var err error
	d.ctx, err = d.session.WithFacts(d.ctx, map[string]any{"zone": "north", "customer": "eve"})
	require.NoError(t, err)
	d.runs("move", "", "")
	d.sub("", "helper").runs("move", "", "")
	assert.JSONEq(t, `{"customer":"ada","zone":"north"}`, string(d.entries("decision")[1].Content.Facts))
}

func TestLiveFacts(t *testing.T) {
	type fetch = func() (any, time.Time, error)
	deskWith := func(maxAge time.Duration, f fetch) *desk {
		config := inMemory(t, allowAll+`rules: [{id: people, when: 'tool == "move" && facts.?people.orValue(0) > 0', verdict: escalate}]`)
		config.LiveFacts = []enforce.LiveFact{{Name: "people", MaxAge: maxAge, Fetch: func(context.Context) (any, time.Time, error) { return f() }}}
		return openDesk(t, config)
	}
	fetches := 0
	counting := func() (any, time.Time, error) { fetches++; return fetches - 1, time.Now(), nil }

	d := deskWith(time.Hour, counting)
	d.runs("look", "", "")
	assert.Zero(t, fetches, "no rule for this tool reads it")
	d.runs("move", "", "1")
	d.runs("move", "", "2")
	assert.Equal(t, 1, fetches)
	assert.JSONEq(t, `{"customer":"ada","people":0}`, string(d.entries(audit.KindDecision)[1].Content.Facts))

	fetches = 0
	d = deskWith(0, counting)
	d.runs("move", "", "")
	d.refuses("move", "", verdict.Escalate, "people")

	for _, broken := range []fetch{
		func() (any, time.Time, error) { return 0, time.Now(), errors.New("no sensor") },
		func() (any, time.Time, error) { return 0, time.Now().Add(-2 * time.Hour), nil },
		func() (any, time.Time, error) { panic("boom") },
	} {
		d = deskWith(time.Hour, broken)
		require.Contains(t, d.refuses("move", "", verdict.Escalate, "people").Reason, "facts.?people")
		d.runs("look", "", "")
	}
}

func TestFactsForOneCallGoWithATokenAndAReport(t *testing.T) {
	d := newDesk(t, `
name: facts
rules: [{id: ok, when: facts.zone == "north", verdict: allow}]
budgets: [{id: north, when: 'facts.?zone.orValue("") == "north"', unit: tokens, cap: 10, per: fleet}]`)
	north, err := d.session.WithFacts(d.ctx, map[string]any{"zone": "north"})
	require.NoError(t, err)
	token, err := d.session.Handoff(north, enforce.Handoff{Agent: "helper-1"})
	require.NoError(t, err)
	helper := d.at(t.Context(), d.Gate, enforce.SessionConfig{Agent: "helper-1", Token: token, Facts: map[string]any{"zone": "south"}})
	helper.runs("move", "", "")

	require.NoError(t, d.session.Report(north, "tokens", 10))
	helper.refuses("move", "", verdict.Deny, "budget:north")
}
