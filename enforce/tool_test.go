package enforce_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func echo[T any](_ context.Context, in T) (T, error) { return in, nil }

func TestToolDecodesTheJudgedBytes(t *testing.T) {
	type query struct {
		Limit  int    `json:"limit"`
		Hidden string `json:"-"`
	}
	d := newDesk(t, conditional)
	got, err := enforce.Tool(d.Gate, "query", echo[*query])(d.ctx, &query{Limit: 900, Hidden: "unjudged"})
	require.NoError(t, err)
	assert.Equal(t, &query{Limit: 100}, got)
}

func TestToolKeepsLargeWholeNumbersExact(t *testing.T) {
	d := newDesk(t, allowAll)
	tool := enforce.Tool(d.Gate, "close", echo[map[string]any])
	got, err := tool(d.ctx, map[string]any{"ledger": 7})
	require.NoError(t, err)
	assert.Equal(t, 7.0, got["ledger"])
	got, err = tool(d.ctx, map[string]any{"ledger": 9007199254740993})
	require.NoError(t, err)
	assert.Equal(t, json.Number("9007199254740993"), got["ledger"])
}

func TestToolJudgesAScalarAsInput(t *testing.T) {
	d := newDesk(t, allowAll+`rules: [{id: no, when: args.input == "Oslo", verdict: deny}]`)
	weather := enforce.Tool(d.Gate, "weather", echo[string])
	got, err := weather(d.ctx, "Lima")
	require.NoError(t, err)
	assert.Equal(t, "Lima", got)
	_, err = weather(d.ctx, "Oslo")
	refusal(t, err, verdict.Deny, "no")
}

func TestToolJudgesATimeAsInput(t *testing.T) {
	d := newDesk(t, allowAll+`rules: [{id: no, when: timestamp(args.input).getFullYear() > 2030, verdict: deny}]`)
	book, day := enforce.Tool(d.Gate, "book", echo[time.Time]), time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)
	got, err := book(d.ctx, day)
	require.NoError(t, err)
	assert.Equal(t, day, got)
	_, err = book(d.ctx, day.AddDate(9, 0, 0))
	refusal(t, err, verdict.Deny, "no")
}

func TestAToolThatCannotTakeAConditionDoesNotRun(t *testing.T) {
	type in struct {
		Limit int `json:"limit"`
	}
	d := newDesk(t, `
name: misfit
rules:
  - {id: text, when: args.limit == 1, verdict: conditional, conditions: {set: {limit: '"few"'}}}
  - {id: extra, when: args.limit == 2, verdict: conditional, conditions: {set: {dry_run: true}}}
  - {id: plain, when: args.limit == 3, verdict: allow}
budgets: [{id: one, cap: 1, per: session}]`)
	runs := 0
	tool := enforce.Tool(d.Gate, "purge", func(context.Context, in) (int, error) { runs++; return runs, nil })
	for limit := 1; limit <= 2; limit++ {
		_, err := tool(d.ctx, in{limit})
		refusal(t, err, verdict.Deny, "guard:args")
	}
	got, err := tool(d.ctx, in{3})
	require.NoError(t, err, "a call that never started costs nothing")
	assert.Equal(t, 1, got)
	assert.Len(t, d.entries(audit.KindOutcome), 1)
}
