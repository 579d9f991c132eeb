package enforce_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
)

const mindful = allowAll + `
sources: [{label: private, when: tool == "read"}]
inside: {tools: [read, pay, look]}
rules: [{id: own, when: 'tool == "look" && (facts.customer != "ada" || session.task != "t")', verdict: deny}]
budgets: [{id: once, when: tool == "pay", cap: 1, per: agent}]
`

func rulesOf(t *testing.T, e *enforce.Evaluator, lines ...string) (rules []string) {
	t.Helper()
	for _, line := range lines {
		answer, err := e.Eval(t.Context(), []byte(line))
		require.NoError(t, err, line)
		rules = append(rules, answer.Rule)
	}
	return rules
}

func setTheScene(t *testing.T, e *enforce.Evaluator) {
	assert.Equal(t, []string{"default", "default"}, rulesOf(t, e,
		`{"session": "s", "agent": "a", "task": "t", "facts": {"customer": "ada"}, "tool": "read", "result": "ada@example.com"}`,
		`{"session": "s", "tool": "pay"}`))
}

func assertItGoesOn(t *testing.T, e *enforce.Evaluator) {
	assert.Equal(t, []string{"guard:leak", "budget:once", "default", "own"}, rulesOf(t, e,
		`{"session": "s", "tool": "post", "args": {"to": "ada@example.com"}}`,
		`{"session": "s", "tool": "pay"}`,
		`{"session": "s", "tool": "look"}`,
		`{"session": "s", "tool": "look", "facts": {"customer": "bob"}}`))
}

func TestALineGoesOnWithItsSessionInALaterRun(t *testing.T) {
	config := inMemory(t, mindful)
	for _, run := range []func(*testing.T, *enforce.Evaluator){setTheScene, assertItGoesOn} {
		gate := open(t, config)
		e := gate.Evaluator()
		run(t, e)
		require.NoError(t, e.Close())
		require.NoError(t, gate.Close())
	}
}

func TestAnEvaluatorClosesIdleSessionsAndLosesNothing(t *testing.T) {
	crowd := func(e *enforce.Evaluator) {
		for i := range 5000 {
			rulesOf(t, e, fmt.Sprintf(`{"session": "other-%d", "tool": "post"}`, i))
		}
	}
	dry, err := enforce.DryRun(t.Context(), enforce.Config{Policy: compile(t, mindful)})
	require.NoError(t, err)
	setTheScene(t, dry)
	crowd(dry)
	assertItGoesOn(t, dry)
	require.NoError(t, dry.Close())

	config := inMemory(t, mindful)
	config.Buffered = true
	gate := open(t, config)
	e := gate.Evaluator()
	setTheScene(t, e)
	crowd(e)
	assertItGoesOn(t, e)
	require.NoError(t, e.Close())
	assert.Len(t, entries(t, gate, config, "grant"), 5002, "the first session was started twice")
}

func TestEachLineHasItsOwnContext(t *testing.T) {
	e := open(t, inMemory(t, allowAll)).Evaluator()
	for range 2 {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := e.Eval(ctx, []byte(`{"session": "s", "tool": "look"}`))
		cancel()
		require.NoError(t, err)
	}
}

func TestAnEvaluatorClosesIdleSessionsOfAHandoff(t *testing.T) {
	config := inMemory(t, mindful)
	config.Buffered = true
	gate := open(t, config)
	dry, err := enforce.DryRun(t.Context(), enforce.Config{Policy: config.Policy})
	require.NoError(t, err)
	for _, e := range []*enforce.Evaluator{dry, gate.Evaluator()} {
		rulesOf(t, e,
			`{"session": "boss", "agent": "a", "task": "t", "facts": {"customer": "ada"}, "tool": "pay"}`,
			`{"session": "busy", "parent": "boss", "agent": "b", "tool": "look"}`,
			`{"session": "idle", "parent": "boss", "agent": "c", "tool": "look"}`)
		for i := range 2100 {
			rulesOf(t, e,
				fmt.Sprintf(`{"session": "sender-%d", "tool": "post"}`, i),
				fmt.Sprintf(`{"session": "helper-%d", "parent": "sender-%d", "tool": "post"}`, i, i),
				`{"session": "busy", "tool": "look"}`)
		}
		assert.Equal(t, []string{"default", "budget:once", "default", "guard:leak"}, rulesOf(t, e,
			`{"session": "idle", "tool": "look"}`,
			`{"session": "idle", "tool": "pay"}`,
			`{"session": "busy", "tool": "read", "result": "ada@example.com"}`,
			`{"session": "boss", "tool": "post", "args": {"to": "ada@example.com"}}`))
		require.NoError(t, e.Close())
	}
	assert.Len(t, entries(t, gate, config, "handoff"), 2103, "the idle session was started twice")
}
