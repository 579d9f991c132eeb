package enforce_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

const conditional = `
name: conditions
rules:
  - {id: cap, when: tool == "query" && args.limit > 100, verdict: conditional, conditions: {set: {limit: 100}}}
  - {id: mark, when: tool == "mail", verdict: conditional, conditions: {set: {subject: '"[agent] " + args.subject'}}}
  - {id: reroute, when: tool == "pay", verdict: conditional, conditions: {set: {to: args.backup}}}
  - {id: blocked, when: tool == "pay" && args.to == "blocked", verdict: deny}
  - {id: again, when: tool == "pay" && args.to == "abroad", verdict: conditional, conditions: {set: {fee: 5}}}
  - {id: slow, when: tool == "wait", verdict: conditional, conditions: {timeout: 10ms, notify: [ops]}}
budgets:
  - {id: rows, when: tool == "query", amount: args.limit, cap: 150, per: session}
`

func TestSetChangesOnlyWhatItNames(t *testing.T) {
	d := newDesk(t, conditional)
	assert.Equal(t, `{"id":123456789012345678901234567890.10,"limit":100}`,
		d.runs("query", `{"limit": 5000, "id": 123456789012345678901234567890.10}`, ""),
		"the default does not judge the changed call, and the budget is charged for it")
	assert.Equal(t, `{"subject":"[agent] <hi>"}`, d.runs("mail", `{"subject":"<hi>"}`, ""))

	first := d.entries(audit.KindDecision)[0]
	assert.Equal(t, []string{"set:limit"}, first.Decision.Conditions)
	assert.Contains(t, string(first.Content.Args), "5000")
	assert.Contains(t, string(first.Content.Changed), `"limit":100`)
}

func TestTheChangedCallIsJudgedAgain(t *testing.T) {
	d := newDesk(t, conditional)
	d.runs("pay", `{"to":"a","backup":"b"}`, "")
	assert.Nil(t, d.refuses("pay", `{"to":"a","backup":"blocked"}`, verdict.Deny, "blocked").Conditions)
	d.refuses("pay", `{"to":"a","backup":"abroad"}`, verdict.Deny, "guard:args")
	d.runs("pay", `{"to":"a","backup":"abroad","fee":5}`, "")
	d.refuses("pay", `{"to":"a","backup":"b","TO":"blocked"}`, verdict.Deny, "guard:args")
	d.refuses("pay", `{"to":"a"}`, verdict.Deny, "reroute")
}

func TestTimeoutAndNotify(t *testing.T) {
	d := newDesk(t, conditional)
	assert.Equal(t, 10*time.Millisecond, d.Check(d.ctx, "wait", nil).Conditions.Timeout)
	assert.Empty(t, d.alerts())

	_, err := d.Do(d.ctx, "wait", nil, func(ctx context.Context, _ json.RawMessage) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
	told := d.alerts()
	require.Len(t, told, 1)
	assert.Equal(t, "notify wait slow", summary(told[0]))
	assert.Equal(t, []string{"ops"}, told[0].To)
}
