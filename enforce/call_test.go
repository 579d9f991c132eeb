package enforce_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const refunds = `
name: refunds
version: "3"
default: allow
roles:
  clerk: {level: 2, tools: [refund, "get_*", wipe]}
tools:
  refund: {args: {order: string, amount: number}}
  wipe: {irreversible: true}
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny, reason: Too much., severity: high, category: payments}
  - {id: large, when: tool == "refund" && args.amount > 100, verdict: escalate}
  - {id: runaway, when: tool == "launch", verdict: freeze}
  - {id: juniors, when: agent.role == "intern", verdict: deny}
`

func TestEachCheckNamesItself(t *testing.T) {
	d := newDesk(t, refunds)
	d.runs("refund", `{"order":"A","amount":100}`, "ok")
	d.runs("get_order", ``, "ok")
	d.refuses("refund", `{"order":"A","amount":100.5}`, verdict.Escalate, "large")
	d.refuses("refund", `{"order":"A","amount":1,"amount":900}`, verdict.Deny, "guard:args")
	d.refuses("refund", `{"order":"A","amount":1,"Amount":900}`, verdict.Deny, "guard:args")
	d.refuses("refund", `{"order":"A","amount":"1"}`, verdict.Deny, "guard:args")
	d.refuses("get_order", `[1]`, verdict.Deny, "guard:args")
	d.refuses("wipe", `{}`, verdict.Escalate, "guard:irreversible")
	d.refuses("send", `{}`, verdict.Deny, "guard:scope")

	r := d.refuses("refund", `{"order":"A","amount":900}`, verdict.Deny, "ceiling")
	assert.EqualError(t, r, "refund denied (ceiling): Too much.")
	assert.Equal(t, verdict.Decision{
		Rule: "ceiling", Reason: "Too much.", Severity: verdict.High, Category: "payments", Policy: d.Policy().ID(),
	}, r.Decision)
	d.refuses("launch", `{}`, verdict.Freeze, "runaway")
}

func TestNoSessionNoCall(t *testing.T) {
	d, other := newDesk(t, allowAll), newDesk(t, allowAll)
	for _, ctx := range []context.Context{t.Context(), other.ctx} {
		_, err := d.Begin(ctx, "get", nil)
		refusal(t, err, verdict.Deny, "guard:session")
	}
	require.NoError(t, d.session.Close())
	d.refuses("get", "", verdict.Deny, "guard:session")
	assert.Len(t, d.entries(audit.KindDecision), 3)

	require.NoError(t, other.Close())
	other.refuses("get", "", verdict.Deny, "guard:fault")
}

func TestTheLogHoldsTheDecisionAndKeepsTheContentBesideIt(t *testing.T) {
	d := newDesk(t, refunds)
	d.runs("refund", `{"order":"order-7731", "amount":40}`, "receipt-5512")
	r := d.refuses("refund", `{"order":"order-7731","amount":900}`, verdict.Deny, "ceiling")
	assert.Equal(t, verdict.Deny, d.Check(d.ctx, "send", nil).Verdict)

	decisions, outcomes := d.entries(audit.KindDecision), d.entries(audit.KindOutcome)
	require.Len(t, decisions, 2, "Check records nothing")
	require.Len(t, outcomes, 1)
	first := decisions[0]
	assert.Equal(t, verdict.Agent{ID: "clerk-1", Role: "clerk", Level: 2}, first.Decision.Agent)
	assert.Equal(t, "chat-1", first.Decision.Session)
	assert.Equal(t, d.Policy().ID(), first.Decision.Policy)
	assert.Equal(t, `{"order":"order-7731", "amount":40}`, string(first.Content.Args))
	assert.JSONEq(t, `{"customer":"ada"}`, string(first.Content.Facts))
	assert.Equal(t, r.Entry, decisions[1].ID)
	assert.Equal(t, first.ID, outcomes[0].Outcome.Decision)
	assert.EqualValues(t, len("receipt-5512"), outcomes[0].Outcome.Size)
	for _, e := range d.entries("") {
		assert.NotRegexp(t, `order-7731|receipt-5512|"ada"`, string(e.Raw))
	}
}

func TestTheToolGetsACopyOfWhatWasJudged(t *testing.T) {
	d := newDesk(t, refunds)
	args := json.RawMessage(`{"order":"A","amount":100}`)
	call, err := d.Begin(d.ctx, "refund", args)
	require.NoError(t, err)
	copy(args, `{"order":"A","amount":999}`)
	assert.Equal(t, `{"order":"A","amount":100}`, string(call.Args()))

	failure := errors.New("the bank is closed")
	_, err = call.End(nil, failure)
	assert.Same(t, failure, err)
	show, err := call.End("again", nil)
	assert.False(t, show)
	assert.ErrorContains(t, err, "already ended")
	assert.Len(t, d.entries(audit.KindOutcome), 1)
}

func TestArgumentsAtTheLimitAreKeptWhole(t *testing.T) {
	d := newDesk(t, allowAll)
	args := func(size int) string { return `{"a":"` + strings.Repeat("x", size-8) + `"}` }
	d.runs("put", args(16<<20), "")
	assert.Contains(t, d.refuses("put", args(16<<20+1), verdict.Deny, "guard:args").Reason, "16 MiB")
	assert.Equal(t, 16<<20, len(d.entries(audit.KindDecision)[0].Content.Args))
}

func TestAToolThatPanicsIsAbandoned(t *testing.T) {
	d := newDesk(t, allowAll+"budgets: [{id: one, cap: 1, per: session}]")
	assert.PanicsWithValue(t, "boom", func() {
		_, _ = d.Do(d.ctx, "get", nil, func(context.Context, json.RawMessage) ([]byte, error) { panic("boom") })
	})
	d.refuses("get", "", verdict.Deny, "budget:one")
	assert.Equal(t, audit.Abandoned, d.entries(audit.KindOutcome)[0].Outcome.Status)
}

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }

func TestAPanicBeforeTheCallDenies(t *testing.T) {
	d := newDesk(t, allowAll)
	_, err := d.Begin(d.ctx, "get", explosive{})
	assert.ErrorContains(t, refusal(t, err, verdict.Deny, "guard:fault").Unwrap(), "boom")
	assert.Len(t, d.entries(audit.KindDecision), 1)
}

func TestAnAgentCanAskWhatAppliesToIt(t *testing.T) {
	d := newDesk(t, refunds)
	var ids []string
	for _, rule := range d.session.Rules() {
		ids = append(ids, rule.ID)
	}
	assert.Equal(t, []string{"ceiling", "large", "runaway"}, ids)
	scope, bounded := d.session.Scope()
	assert.True(t, bounded)
	assert.ElementsMatch(t, []string{"refund", "get_*", "wipe"}, scope.Tools)

	why := d.Explain(d.ctx, "refund", map[string]any{"order": "A", "amount": 900})
	assert.Equal(t, "ceiling", why.Decision.Rule)
	require.Len(t, why.Rules, 2)
	assert.Equal(t, "large", why.Rules[1].Rule)
}

func TestADecisionNeverMixesTwoPolicies(t *testing.T) {
	version := func(n int) string {
		return fmt.Sprintf("name: v%d\nroles: {clerk: {level: %d, tools: [get]}}\nrules: [{id: v%d, when: agent.level == %d, verdict: allow}]", n, n, n, n)
	}
	d := newDesk(t, version(1))
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for ctx.Err() == nil {
				if got := d.Check(d.ctx, "get", nil); !assert.Equal(t, got.Policy.Name, got.Rule, got.Reason) {
					return
				}
			}
		})
	}
	for n := range 50 {
		require.NoError(t, d.SetPolicy(t.Context(), compile(t, version(n%3+1))))
	}
	stop()
	callers.Wait()
	assert.Len(t, d.entries("policy"), 50)
}

func TestAPolicyWhoseTestsFailDoesNotGoLive(t *testing.T) {
	broken := allowAll + "tests:\n  - {tool: get, args: {}, want: deny}\n"
	_, err := enforce.Open(t.Context(), inMemory(t, broken))
	assert.ErrorContains(t, err, "4:1: the test wants deny and gets allow")

	d := newDesk(t, refunds)
	assert.Error(t, d.SetPolicy(t.Context(), compile(t, broken)))
	assert.Error(t, d.SetPolicy(t.Context(), nil))
	assert.Equal(t, "refunds", d.Policy().ID().Name)
}

func TestARefusalQuotesAnOddToolName(t *testing.T) {
	d := newDesk(t, "name: none")
	assert.ErrorContains(t, d.refuses("a\x1b[2Jb", "", verdict.Deny, "default"), `"a\x1b[2Jb" denied`)
}

func TestTextThatConvertsToNaNIsRefused(t *testing.T) {
	d := newDesk(t, allowAll+`rules: [{id: ceiling, when: double(args.amount) > 500, verdict: deny}]`)
	d.runs("pay", `{"amount":"12"}`, "")
	d.refuses("pay", `{"amount":"NaN"}`, verdict.Deny, verdict.GuardArgs)
}
