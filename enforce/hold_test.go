package enforce_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/verdict"
)

const (
	payments = allowAll + `
tools: {pay: {irreversible: true}}
budgets: [{id: money, when: tool == "pay", amount: args.amount, cap: 1000, per: fleet}]
`
	payAda = `{"to":"ada","amount":400}`
)

func (d *desk) held(tool, args, rule string) string {
	d.t.Helper()
	id := d.refuses(tool, args, verdict.Escalate, rule).ID
	require.NotEmpty(d.t, id)
	return id
}

func (d *desk) approve(id string, key *person.Key) *approval.Held {
	d.t.Helper()
	h, err := d.Inbox().Approve(d.ctx, id, key)
	require.NoError(d.t, err)
	return h
}

func (d *desk) pending() []*approval.Held {
	all, err := d.Inbox().List(d.ctx, "", 0)
	require.NoError(d.t, err)
	return all
}

func TestAnApprovalReleasesOneActOnce(t *testing.T) {
	d := newDesk(t, payments)
	d.runs("look", `{"at":"invoice 7"}`, "")
	assert.Equal(t, verdict.Escalate, d.Check(d.ctx, "pay", payAda).Verdict)
	assert.Empty(t, d.pending(), "Check holds nothing")
	id := d.held("pay", payAda, "guard:irreversible")
	assert.Equal(t, id, d.held("pay", `{"amount": 400.0, "to": "ada"}`, "guard:irreversible"))
	require.Len(t, d.pending(), 1)
	assert.Equal(t, `{"at":"invoice 7"}`, d.pending()[0].Recent[0].Args)
	require.NoError(t, d.Close())

	d = openDesk(t, d.config)
	d.approve(id, nil)
	assert.NotEqual(t, id, d.held("pay", `{"to":"bob","amount":400}`, "guard:irreversible"))
	other, _ := start(t, d.Gate, enforce.SessionConfig{ID: "chat-2", Agent: "clerk-1", Role: "clerk"})
	assert.Equal(t, verdict.Escalate, d.Check(other, "pay", payAda).Verdict)
	assert.Equal(t, verdict.Allow, d.Check(d.ctx, "pay", payAda).Verdict)
	assert.Equal(t, payAda, d.runs("pay", `{"amount":4e2,"to":"ada"}`, "paid"), "it runs as it was shown")

	again, err := d.Inbox().Get(d.ctx, d.held("pay", payAda, "guard:irreversible"))
	require.NoError(t, err)
	assert.NotEqual(t, id, again.ID)
	assert.False(t, again.RanBefore.IsZero())

	assert.NotContains(t, string(d.entries("approval")[0].Raw), `"ada"`)
	var released int
	for _, e := range d.entries(audit.KindDecision) {
		if e.Decision.Held == id && e.Decision.Verdict.Runs() {
			released++
		}
	}
	assert.Equal(t, 1, released)
}

func TestRacingRetriesRunOnce(t *testing.T) {
	config := enforce.Config{Policy: compile(t, strings.Replace(payments, "1000", "100000", 1)), Dir: t.TempDir()}
	desks := []*desk{openDesk(t, config), openDesk(t, config)}
	for round := range 10 {
		args := fmt.Sprintf(`{"amount":1,"round":%d}`, round)
		desks[0].approve(desks[1].held("pay", args, "guard:irreversible"), nil)
		var ran atomic.Int32
		var racers sync.WaitGroup
		for i := range 6 {
			racers.Go(func() {
				if _, err := desks[i%2].Do(desks[i%2].ctx, "pay", args, returning("")); err == nil {
					ran.Add(1)
				}
			})
		}
		racers.Wait()
		require.EqualValues(t, 1, ran.Load())
	}
}

func TestAReleasedCallIsJudgedAgain(t *testing.T) {
	d := newDesk(t, payments)
	large := `{"to":"bob","amount":700}`
	d.approve(d.held("pay", payAda, "guard:irreversible"), nil)
	d.approve(d.held("pay", large, "guard:irreversible"), nil)

	require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	d.refuses("pay", payAda, verdict.Deny, "guard:frozen")
	require.NoError(t, d.Unfreeze(d.ctx, verdict.PerFleet, "", nil))

	require.NoError(t, d.SetPolicy(d.ctx, compile(t, payments+"rules: [{id: new, verdict: deny}]")))
	d.refuses("pay", payAda, verdict.Deny, "new")
	require.NoError(t, d.SetPolicy(d.ctx, compile(t, payments+"rules: [{id: new, verdict: escalate}]")))
	d.held("pay", payAda, "new")
	require.NoError(t, d.SetPolicy(d.ctx, d.config.Policy))

	d.runs("pay", payAda, "")
	d.refuses("pay", large, verdict.Deny, "budget:money")
}

func TestTheApproverSeesTheChangedCall(t *testing.T) {
	d := newDesk(t, payments+`rules: [{id: memo, verdict: conditional, conditions: {set: {memo: '"agent"'}, timeout: 1m}}]`)
	const changed = `{"amount":400,"memo":"agent","to":"ada"}`
	assert.Equal(t, changed, string(d.approve(d.held("pay", payAda, "guard:irreversible"), nil).Args))
	call, err := d.Begin(d.ctx, "pay", payAda)
	require.NoError(t, err)
	assert.Equal(t, changed, string(call.Args()))
	_, bounded := call.Context().Deadline()
	assert.True(t, bounded)
	require.NoError(t, errorOf(call.End(nil, nil)))
}

func TestRejectionAndExpiryDeny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, payments)
		id := d.held("pay", payAda, "guard:irreversible")
		d.approve(id, nil)
		_, err := d.Inbox().Reject(d.ctx, id, nil, "Ada was paid last week.")
		require.NoError(t, err, "an approval can be taken back until it is used")
		for range 2 {
			assert.ErrorContains(t, d.refuses("pay", payAda, verdict.Deny, "guard:irreversible"), "Ada was paid last week.")
		}
		_, err = d.Inbox().Approve(d.ctx, id, nil)
		assert.ErrorContains(t, err, "is rejected")

		config := inMemory(t, payments)
		config.HoldFor = 20 * time.Millisecond
		d = openDesk(t, config)
		_, err = d.Begin(enforce.WaitForApproval(d.ctx), "pay", payAda)
		expired := refusal(t, err, verdict.Deny, "guard:irreversible")
		assert.Contains(t, expired.Reason, "expired")
		_, err = d.Inbox().Approve(d.ctx, expired.ID, nil)
		assert.ErrorContains(t, err, "is expired")
		assert.Empty(t, d.pending())
		assert.NotEqual(t, expired.ID, d.held("pay", payAda, "guard:irreversible"))
	})
}

func TestPeopleMustMeetEveryRule(t *testing.T) {
	lead, clerk, auditor, stranger := persontest.Key(t), persontest.Key(t), persontest.Key(t), persontest.Key(t)
	src := func(clerksGroup string) string {
		return payments + fmt.Sprintf(`
people:
  - {name: lead, key: %q, groups: [finance], level: 3}
  - {name: clerk, key: %q, groups: [%s], level: 1}
  - {name: auditor, key: %q, level: 1}
rules:
  - {id: two, verdict: escalate, approvers: {group: finance, count: 2}}
  - {id: senior, verdict: escalate, approvers: {level: 3}}
  - {id: consent, verdict: escalate, approvers: {user: true}}`, lead.Public(), clerk.Public(), clerksGroup, auditor.Public())
	}
	d := newDesk(t, src("finance"))
	r := d.refuses("pay", payAda, verdict.Escalate, "two")
	assert.True(t, r.AsksUser())
	assert.ErrorContains(t, r, "2 people in finance and a person of level 3 and the user")

	d.approve(r.ID, clerk)
	for want, key := range map[string]*person.Key{"SSH key": nil, "none of theirs": stranger, "cannot approve": auditor, "already": clerk} {
		_, err := d.Inbox().Approve(d.ctx, r.ID, key)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, approval.Pending, d.approve(r.ID, lead).State)
	h, err := d.Inbox().Answer(d.ctx, r.ID, true, "")
	require.NoError(t, err)
	assert.Equal(t, approval.Approved, h.State)

	require.NoError(t, d.SetPolicy(d.ctx, compile(t, src("sales"))))
	assert.Equal(t, r.ID, d.held("pay", payAda, "two"), "the people in force decide")
	require.NoError(t, d.SetPolicy(d.ctx, d.config.Policy))
	d.runs("pay", payAda, "")
	assert.Len(t, d.entries("approval"), 3)
}

func TestTheUserCannotApproveAnExposure(t *testing.T) {
	d := newDesk(t, allowAll+`
sources: [{label: vault, when: tool == "read"}]
rules: [{id: consent, when: tool == "post", verdict: escalate, approvers: {user: true}}]`)
	d.runs("read", "", payroll)
	id := d.held("post", "", "consent")
	_, err := d.Inbox().Answer(d.ctx, id, true, "")
	require.NoError(t, err)
	assert.False(t, d.refuses("post", "", verdict.Escalate, "consent").AsksUser(), "the user is asked once")
	_, err = d.Inbox().Answer(d.ctx, id, true, "")
	assert.ErrorContains(t, err, "it needs a person")
	d.approve(id, nil)
	d.runs("post", "", "")
}

func TestCommandsOutsideTheSandboxCallForPeople(t *testing.T) {
	d := newDesk(t, payments+"roles: {clerk: {tools: [pay]}, coder: {commands: [python3], sandbox: none}}")
	_, err := d.Inbox().Approve(d.ctx, d.held("pay", payAda, "guard:irreversible"), nil)
	assert.ErrorContains(t, err, "list people")
	require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerRole, Name: "coder"}))

	operator, err := enforce.Attach(t.Context(), enforce.Config{Store: d.config.Store, Log: d.config.Log, Secret: d.config.Secret})
	require.NoError(t, err)
	defer operator.Close()
	assert.ErrorContains(t, operator.Unfreeze(d.ctx, verdict.PerRole, "coder", nil), "list people")
}

func TestWaitersShareOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, payments)
		id := d.held("pay", payAda, "guard:irreversible")
		impatient, cancel := context.WithTimeout(enforce.WaitForApproval(d.ctx), 10*time.Millisecond)
		defer cancel()
		_, err := d.Begin(impatient, "pay", payAda)
		assert.Equal(t, id, refusal(t, err, verdict.Escalate, "guard:irreversible").ID)

		ends := make(chan error)
		for range 3 {
			go func() {
				_, err := d.Do(enforce.WaitForApproval(d.ctx), "pay", json.RawMessage(payAda), returning(""))
				ends <- err
			}()
		}
		synctest.Wait()
		d.approve(id, nil)
		ran := 0
		for range 3 {
			if <-ends == nil {
				ran++
			}
		}
		assert.Equal(t, 1, ran)
		assert.Empty(t, d.pending())
		assert.Len(t, d.entries(audit.KindDecision), 2+3*2, "each waiter tried before it waited, and after")
	})
}

func TestTheInboxPagesAndKeepsLargeArgumentsWhole(t *testing.T) {
	d := newDesk(t, payments)
	large := `{"amount":1, "note":"` + strings.Repeat("<", 5000) + `"}`
	id := d.held("pay", large, "guard:irreversible")
	ids := []string{id}
	for n := range 4 {
		ids = append(ids, d.held("pay", fmt.Sprintf(`{"amount":%d}`, n), "guard:irreversible"))
	}
	assert.IsIncreasing(t, ids, "oldest first, however quickly they come")
	first, err := d.Inbox().List(d.ctx, "", 2)
	require.NoError(t, err)
	rest, err := d.Inbox().List(d.ctx, first[1].ID, 0)
	require.NoError(t, err)
	assert.Equal(t, d.pending(), append(first, rest...))
	assert.Len(t, rest, 3)
	d.approve(id, nil)
	assert.Equal(t, large, d.runs("pay", large, ""))
}

func TestATracerIsToldThatAHeldCallDoesNotRun(t *testing.T) {
	var runs []bool
	config := inMemory(t, payments)
	config.Tracer = func(ctx context.Context, call enforce.Traced) (context.Context, func(audit.Status)) {
		runs = append(runs, call.Runs)
		return ctx, nil
	}
	d := openDesk(t, config)
	d.approve(d.heldPayment(), nil)
	d.runs("pay", payAda, "")
	assert.Equal(t, []bool{false, true}, runs)
}

func TestAnAgentCannotFillTheInbox(t *testing.T) {
	d := newDesk(t, payments)
	large := func(n int) string { return fmt.Sprintf(`{"amount":%d,"text":"%s"}`, n, strings.Repeat("x", 15<<20)) }
	for n := range 17 {
		d.held("pay", large(n), "guard:irreversible")
	}
	full := d.sub("", "helper").refuses("pay", large(17), verdict.Deny, "guard:irreversible")
	assert.Contains(t, full.Reason, "256 MiB")
	assert.Empty(t, full.ID)
	d.at(t.Context(), d.Gate, enforce.SessionConfig{Agent: "clerk-2"}).held("pay", large(17), "guard:irreversible")
}
