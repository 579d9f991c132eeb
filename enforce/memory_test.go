package enforce_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const spending = allowAll + `
tools:
  pay: {failed: result.startsWith("Error")}
rules:
  - {id: large, when: tool == "pay" && args.amount > 8, verdict: escalate}
budgets:
  - {id: money, when: tool == "pay", amount: args.amount, unit: eur, cap: 10, per: agent}
  - {id: tokens, when: tool != "pay", unit: tokens, cap: 100, per: task}
`

func TestOfEightParallelCallsTwoFit(t *testing.T) {
	d := newDesk(t, spending)
	var ran atomic.Int32
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			if _, err := d.Do(d.ctx, "pay", map[string]int{"amount": 4, "n": i}, returning("")); err == nil {
				ran.Add(1)
			}
		})
	}
	callers.Wait()
	assert.EqualValues(t, 2, ran.Load())
	assert.Regexp(t, `money.*\b2\b`, d.refuses("pay", `{"amount":9}`, verdict.Deny, "budget:money").Reason, "nobody is asked to approve it")
	d.runs("pay", `{"amount":2}`, "")
}

func TestOnlyACallWithoutEffectIsFree(t *testing.T) {
	d := newDesk(t, spending)
	failing := func(err error) {
		_, got := d.Do(d.ctx, "pay", `{"amount":8}`, func(context.Context, json.RawMessage) ([]byte, error) { return nil, err })
		require.ErrorIs(t, got, err)
	}
	for range 3 {
		assert.Equal(t, verdict.Allow, d.Check(d.ctx, "pay", `{"amount":8}`).Verdict)
	}
	d.refuses("pay", `{"amount":9}`, verdict.Escalate, "large")
	d.runs("pay", `{"amount":8}`, "Error: no such account")
	failing(fmt.Errorf("paying: %w", enforce.NoEffect(errors.New("declined"))))
	failing(errors.New("timed out"))
	d.refuses("pay", `{"amount":8}`, verdict.Deny, "budget:money")
	d.refuses("pay", `{"amount":-1}`, verdict.Deny, "budget:money")
}

func TestUsageKnownAfterwards(t *testing.T) {
	d := newDesk(t, spending)
	call, err := d.Begin(d.ctx, "think", nil)
	require.NoError(t, err)
	require.NoError(t, call.Use("Tokens", 40))
	require.NoError(t, call.Use("tokens", 20))
	assert.Error(t, call.Use("tokens", -1))
	_, err = call.End(nil, nil)
	require.NoError(t, err)

	require.NoError(t, d.session.Report(d.ctx, "TOKENS", 39))
	d.runs("think", "", "a")
	require.NoError(t, d.session.Report(d.ctx, "tokens", 11))
	d.refuses("think", "", verdict.Deny, "budget:tokens")

	usage, err := d.Usage(d.ctx)
	require.NoError(t, err)
	require.Len(t, usage, 2)
	assert.Equal(t, "110", usage[1].Used.String())
	assert.Equal(t, "60", d.entries(audit.KindOutcome)[0].Outcome.Usage[0].Value.String())
}

func TestLoopsStopAndWorkGoesOn(t *testing.T) {
	d := newDesk(t, allowAll)
	for i := range 20 {
		d.runs("edit", fmt.Sprintf(`{"line":%d}`, i), "saved")
		d.runs("test", "", "FAIL")
		d.runs("poll", "", fmt.Sprint(i))
	}
	for range 5 {
		d.runs("go", `{"to":"a","by":1}`, "at a")
		d.runs("go", `{"to":"b"}`, "at b")
	}
	d.runs("go", `{"to":"a","by":1}`, "at a")
	d.refuses("go", `{"to": "b"}`, verdict.Deny, "guard:loop")
}

const ownOrders = allowAll + `
tools:
  refund: {failed: result.startsWith("Error")}
remember:
  - {name: owner, when: tool == "get_order", key: result.id, value: result.customer}
rules:
  - {id: own, when: 'tool == "refund" && session.seen.owner[args.order] != facts.customer', verdict: deny}
  - {id: once, when: 'tool == "refund" && session.calls[?"refund"].orValue(0) > 0', verdict: escalate}
`

func TestRulesReadEarlierResultsAcrossARestart(t *testing.T) {
	d := newDesk(t, ownOrders)
	d.refuses("refund", `{"order":"A"}`, verdict.Deny, "own")
	d.runs("get_order", `{"id":"A"}`, `{"id":"A","customer":"ada"}`)
	d.runs("get_order", `{"id":"B"}`, `{"id":"B","customer":"bob"}`)
	d.refuses("refund", `{"order":"B"}`, verdict.Deny, "own")
	d.runs("refund", `{"order":"A"}`, "Error: try again")
	d.runs("refund", `{"order":"A"}`, "done")
	require.NoError(t, d.Close())

	d = openDesk(t, d.config)
	d.refuses("refund", `{"order":"A"}`, verdict.Escalate, "once")
	decisions := d.entries(audit.KindDecision)
	kept := decisions[len(decisions)-1].Content
	assert.JSONEq(t, `{"owner":{"A":"ada"}}`, string(kept.Seen), "what the decision read, and no more")
	assert.JSONEq(t, `{"get_order":2,"refund":1}`, string(kept.Calls))
}

const (
	vault = allowAll + `
sources: [{label: vault, when: tool == "read"}]
inside: {tools: [read, summarize]}
guards:
  exposure: {except: args.text == "done"}
rules: [{id: no-drafts, when: tool == "summarize" && "host" in carried, verdict: deny}]
`
	payroll = "Payroll for March: the harbour office is paid from account 4417-0093-2210"
)

func carrying(text string) string { return `{"text":"see ` + text + `"}` }

func TestLabelledContentStaysInside(t *testing.T) {
	d := newDesk(t, vault)
	d.runs("post", carrying("nothing yet"), "")
	d.runs("read", "", `{"body":"`+payroll+`"}`)
	r := d.refuses("post", carrying(payroll), verdict.Deny, "guard:leak")
	d.refuses("post", carrying("a rumour"), verdict.Escalate, "guard:exposure")
	d.runs("post", `{"text":"done"}`, "")
	d.runs("summarize", carrying(payroll), "")

	other, _ := start(t, d.Gate, enforce.SessionConfig{ID: "chat-2", Agent: "clerk-1", Role: "clerk"})
	assert.Equal(t, verdict.Allow, d.Check(other, "post", carrying(payroll)).Verdict)

	decisions := d.entries(audit.KindDecision)
	assert.Contains(t, r.Reason, "from read, decision "+decisions[1].ID.String())
	assert.NotContains(t, r.Error(), "harbour")
	assert.Equal(t, []string{"vault"}, decisions[2].Decision.Carried)

	d = openDesk(t, d.config)
	d.refuses("post", carrying(payroll), verdict.Deny, "guard:leak")
}

func TestAToolsErrorIsLabelledToo(t *testing.T) {
	d := newDesk(t, vault)
	_, err := d.Do(d.ctx, "read", nil, func(context.Context, json.RawMessage) ([]byte, error) {
		return nil, errors.New("cannot parse: " + payroll)
	})
	require.Error(t, err)
	d.refuses("post", carrying(payroll), verdict.Deny, "guard:leak")
}

func TestTheHostLabelsAndReleases(t *testing.T) {
	d := newDesk(t, vault)
	require.NoError(t, d.session.Label(d.ctx, "host", struct{ Note string }{payroll}))
	assert.Equal(t, []string{"host"}, d.session.Labels())
	d.refuses("summarize", carrying(payroll), verdict.Deny, "no-drafts")

	require.NoError(t, d.session.Release(d.ctx, "host", "published today"))
	d.runs("post", carrying(payroll), "")
	assert.Contains(t, string(d.entries("release")[0].Raw), "published today")
}
