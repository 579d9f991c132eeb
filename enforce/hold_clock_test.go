package enforce_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// The clock of a synctest bubble starts at midnight on 1 January 2000.
const stamped = allowAll + `tools: {pay: {irreversible: true}}
rules:
  - {id: stamp, verdict: conditional, conditions: {set: {at: now.getMinutes()}}}
`

func (d *desk) heldPayment() string { return d.held("pay", payAda, "guard:irreversible") }

func TestAHeldCallKeepsTheTimeThatARuleSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, stamped)
		id := d.heldPayment()
		time.Sleep(time.Minute)
		assert.Equal(t, id, d.heldPayment())
		d.approve(id, nil)
		time.Sleep(time.Minute)
		assert.Equal(t, verdict.Conditional, d.Check(d.ctx, "pay", payAda).Verdict)
		assert.Contains(t, d.runs("pay", payAda, ""), `"at":0`)

		d.approve(d.heldPayment(), nil)
		time.Sleep(time.Minute)
		assert.Contains(t, d.runs("pay", payAda, ""), `"at":2`, "the next request has its own time")

		d.heldPayment()
		time.Sleep(24*time.Hour + time.Minute)
		assert.Contains(t, d.refuses("pay", payAda, verdict.Deny, "guard:irreversible").Reason, "expired")
		d.heldPayment()
		assert.Contains(t, string(d.pending()[0].Args), `"at":4`)
	})
}

func TestAWaiterWhoseArgumentsFollowTheClockGetsItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, stamped)
		d.ctx = enforce.WaitForApproval(d.ctx)
		time.AfterFunc(time.Minute, func() { d.approve(d.pending()[0].ID, nil) })
		assert.Contains(t, d.runs("pay", payAda, ""), `"at":0`)

		time.AfterFunc(time.Minute, func() {
			_, err := d.Inbox().Reject(d.ctx, d.pending()[0].ID, nil, "Not today.")
			assert.NoError(t, err)
		})
		assert.Contains(t, d.refuses("pay", payAda, verdict.Deny, "guard:irreversible").Reason, "Not today.")
		assert.Empty(t, d.pending())
		synctest.Wait() // for Reject to return
	})
}

func TestAnEarlierTimeShedsNoRule(t *testing.T) {
	for rules, want := range map[string]verdict.Verdict{
		`  - {id: stale, when: has(args.at) && args.at < now.getMinutes(), verdict: deny}`:                  verdict.Deny,
		`  - {id: late, when: now.getMinutes() > 0, verdict: conditional, conditions: {set: {slow: true}}}`: verdict.Escalate,
		`  - {id: early, when: now.getMinutes() == 0, verdict: conditional, conditions: {set: {most: 100}}}
  - {id: late, when: now.getMinutes() > 0, verdict: conditional, conditions: {set: {most: 1}}}`: verdict.Escalate,
	} {
		synctest.Test(t, func(t *testing.T) {
			d := newDesk(t, stamped+rules)
			d.approve(d.heldPayment(), nil)
			time.Sleep(time.Minute)
			assert.Equal(t, want, d.Check(d.ctx, "pay", payAda).Verdict, rules)
		})
	}
}

func TestAWaiterIsDeniedIfMoreThanTheTimeHasChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, stamped+`  - {id: count, when: tool == "pay", verdict: conditional, conditions: {set: {kinds: size(session.calls)}}}`)
		time.AfterFunc(time.Minute, func() {
			d.runs("look", "", "")
			d.approve(d.pending()[0].ID, nil)
		})
		_, err := d.Begin(enforce.WaitForApproval(d.ctx), "pay", payAda)
		require.Contains(t, refusal(t, err, verdict.Deny, "guard:irreversible").Reason, "other arguments")
		synctest.Wait() // for Approve to return
	})
}
