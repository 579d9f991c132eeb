package enforce_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

const teamPolicy = `
name: team
default: allow
roles:
  clerk: {level: 2, tools: [search, lookup, payroll, post, refund], delegates: [worker], passes_on: {tools: [draft]}}
  worker: {level: 3, tools: [search, payroll, post, refund, draft, pay], delegates: [worker, helper]}
  helper: {tools: [search, draft, pay], depth: 1, delegates: [helper]}
  admin: {tools: ["*"]}
remember:
  - {name: owner, when: tool == "lookup", key: result.id, value: result.customer}
rules:
  - {id: own-orders, when: 'tool == "refund" && session.seen.owner[args.id] != facts.customer', verdict: deny}
  - {id: senior, when: 'tool == "search" && has(args.secret) && agent.level < 3', verdict: deny}
sources:
  - {label: pay-data, when: tool == "payroll"}
inside: {tools: [search, lookup, payroll, refund]}
budgets:
  - {id: drafts, when: tool == "draft", cap: 3, per: session}
`

const payslip = "Payroll for March: account 5512-8820-1174, phrase walnut-ferry-7730"

var leak = `{"text": "` + payslip + `"}`

// at starts another session on a gate, and returns the desk as that session sees it.
func (d *desk) at(ctx context.Context, gate *enforce.Gate, config enforce.SessionConfig) *desk {
	d.t.Helper()
	ctx, session, err := gate.Start(ctx, config)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { session.Close() })
	return &desk{Gate: gate, t: d.t, config: d.config, ctx: ctx, session: session}
}

func (d *desk) sub(id, role string) *desk {
	d.t.Helper()
	return d.at(d.ctx, d.Gate, enforce.SessionConfig{ID: id, Agent: role + "-1", Role: role})
}

func (d *desk) refusesSub(role, rule string) (text string) {
	d.t.Helper()
	_, _, err := d.Start(d.ctx, enforce.SessionConfig{Agent: "other-1", Role: role})
	return refusal(d.t, err, verdict.Deny, rule).Error()
}

func TestSubAgentGetsNoMoreThanItsSender(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	clerk.refuses("draft", `{}`, verdict.Deny, "guard:scope")
	assert.Contains(t, clerk.refusesSub("admin", "guard:scope"), `handoff denied (guard:scope): Role "clerk" may not hand work to role "admin"`)
	clerk.refusesSub("nobody", "guard:scope")

	worker := clerk.sub("", "worker")
	worker.runs("draft", `{}`, "")
	worker.refuses("pay", `{}`, verdict.Deny, "guard:scope")
	worker.refuses("lookup", `{}`, verdict.Deny, "guard:scope")
	worker.refuses("search", `{"secret": 1}`, verdict.Deny, "senior")

	helper := worker.sub("", "helper").sub("", "helper")
	scope, _ := helper.session.Scope()
	assert.Equal(t, []string{"search", "draft"}, scope.Tools)
	helper.refusesSub("helper", "guard:scope")

	assert.Len(t, clerk.entries("handoff"), 3)
	assert.Len(t, clerk.entries("refusal"), 3)
	assert.Len(t, clerk.entries("grant"), 1)
}

func TestSubAgentShedsNothing(t *testing.T) {
	for _, restart := range []bool{false, true} {
		clerk := newDesk(t, teamPolicy)
		clerk.runs("lookup", `{}`, `{"id": "A", "customer": "ada"}`)
		clerk.runs("lookup", `{}`, `{"id": "B", "customer": "bob"}`)
		clerk.runs("payroll", `{}`, payslip)
		config := enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker", Task: "mine", Facts: map[string]any{"customer": "bob"}}
		worker := clerk.at(clerk.ctx, clerk.Gate, config)
		if restart {
			require.NoError(t, clerk.Close())
			worker = clerk.at(t.Context(), open(t, clerk.config), config)
		}
		worker.runs("refund", `{"id": "A"}`, "")
		worker.refuses("refund", `{"id": "B"}`, verdict.Deny, "own-orders")
		worker.refuses("post", leak, verdict.Deny, "guard:leak")
		worker.refuses("pay", `{}`, verdict.Deny, "guard:scope")
		decisions := worker.entries("decision")
		last := decisions[len(decisions)-1].Decision
		assert.Equal(t, "chat-1 chat-1", last.Task+" "+last.Parent)
	}
}

func TestWhatSubAgentsSpendCountsAgainstEveryAncestor(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	for n := range 3 {
		clerk.sub("", "worker").sub("", "helper").runs("draft", `{}`, fmt.Sprint(n))
	}
	clerk.sub("", "worker").refuses("draft", `{}`, verdict.Deny, "budget:drafts")
}

func TestClosingBringsLabelsBack(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	middle, sibling := clerk.sub("", "worker"), clerk.sub("", "worker")
	reader := middle.sub("", "worker")
	reader.runs("payroll", `{}`, payslip)

	require.NoError(t, middle.session.Close())
	middle.refusesSub("worker", "guard:session")
	require.NoError(t, reader.session.Close())
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")
	sibling.runs("post", `{}`, "")
}

// A host may well defer the Close, and use the answer first.
func TestASenderHasTheLabelsOfAnOpenSubAgent(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	reader := clerk.sub("", "worker").sub("", "worker")
	clerk.runs("post", `{}`, "")
	reader.runs("payroll", `{}`, payslip)
	clerk.sub("", "worker").refuses("post", leak, verdict.Deny, "guard:leak")
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")
	clerk.refuses("post", `{"text": "reworded"}`, verdict.Escalate, "guard:exposure")
}

func TestASubAgentThatIsStartedAgainStillReportsToItsSender(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	require.NoError(t, clerk.sub("w", "worker").session.Close())
	clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker"}).runs("payroll", `{}`, payslip)
	clerk.refuses("post", leak, verdict.Deny, "guard:leak")
}

func TestLabelsComeBackAcrossARestart(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	clerk.sub("w", "worker")
	require.NoError(t, clerk.Close())

	gate := open(t, clerk.config)
	worker := clerk.at(t.Context(), gate, enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker"})
	worker.runs("payroll", `{}`, payslip)
	require.NoError(t, worker.session.Close())
	openDesk(t, clerk.config).refuses("post", leak, verdict.Deny, "guard:leak")
}

func TestStartingAgainOnItsOwnContextIsNoHandoff(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	worker := clerk.sub("w", "worker")
	_, _, err := clerk.Start(worker.sub("x", "worker").ctx, enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker"})
	refusal(t, err, verdict.Deny, "guard:session")

	require.NoError(t, clerk.session.Close())
	clerk.sub("chat-1", "clerk").runs("lookup", `{}`, "")
}

func TestWithoutRolesAnyHandoffPasses(t *testing.T) {
	d := newDesk(t, allowAll)
	for range identity.MaxDepth - 1 {
		d = d.at(d.ctx, d.Gate, enforce.SessionConfig{Role: "any", Level: 9})
	}
	d.runs("pay", `{}`, "")
	d.refusesSub("any", "guard:scope")
	assert.Zero(t, d.entries("decision")[0].Decision.Agent.Level)
}

func TestNewPolicyReachesLiveSessions(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	worker := clerk.sub("", "worker")
	helper := worker.sub("", "helper")
	change := func(from, to string) {
		require.NoError(t, clerk.SetPolicy(t.Context(), compile(t, strings.Replace(teamPolicy, from, to, 1))))
	}

	change("tools: [search, lookup,", "tools: [pay, lookup,")
	clerk.runs("pay", `{}`, "")
	for _, d := range []*desk{clerk, worker, helper} {
		d.refuses("search", `{}`, verdict.Deny, "guard:scope")
	}
	worker.refuses("pay", `{}`, verdict.Deny, "guard:scope")
	clerk.sub("", "worker").runs("pay", `{}`, "")

	change("delegates: [worker],", "")
	helper.refuses("search", `{}`, verdict.Deny, "guard:scope")
	change("", "")
	helper.runs("search", `{}`, "")
}

func TestRevokingStopsTheNextCall(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	worker, sibling := clerk.sub("w", "worker"), clerk.sub("", "worker")
	helper := worker.sub("", "helper")
	helper.runs("search", `{}`, "")

	elsewhere := open(t, clerk.config)
	require.NoError(t, elsewhere.Authority().Revoke(t.Context(), identity.GrantSubject(worker.session.Grant())))
	worker.refuses("search", `{}`, verdict.Deny, "guard:session")
	helper.refuses("search", `{}`, verdict.Deny, "guard:session")
	helper.refusesSub("helper", "guard:session")
	sibling.runs("search", `{}`, "")
	_, _, err := elsewhere.Start(t.Context(), enforce.SessionConfig{ID: "w", Agent: "worker-1", Role: "worker"})
	assert.Contains(t, refusal(t, err, verdict.Deny, "guard:session").Reason, "revoked")

	require.NoError(t, elsewhere.Close())
	assert.Len(t, clerk.entries("revocation"), 1)
}

func BenchmarkCallAtDepth(b *testing.B) {
	for _, depth := range []int{0, 8} {
		config := inMemory(b, "name: b\ndefault: allow\nroles: {clerk: {tools: [search, post], delegates: [clerk]}}\n"+
			"guards: {loop: {except: 'true'}}\nbudgets: [{id: task, cap: 1e15, per: task}, {id: session, cap: 1e15, per: session}]")
		config.Buffered = true
		d := openDesk(b, config)
		for n := range depth {
			d = d.at(d.ctx, d.Gate, enforce.SessionConfig{Agent: fmt.Sprint(n), Role: "clerk"})
		}
		b.Run(fmt.Sprint(depth), func(b *testing.B) {
			fn := returning("ok")
			for b.Loop() {
				if _, err := d.Do(d.ctx, "search", `{"q": "flights to Oslo"}`, fn); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkStart(b *testing.B) {
	d := newDesk(b, teamPolicy)
	for name, ctx := range map[string]context.Context{"own": b.Context(), "handoff": d.ctx} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, s, err := d.Start(ctx, enforce.SessionConfig{Agent: "worker-1", Role: "worker"})
				if err != nil || s.Close() != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestASenderThatIsStartedAgainHasTheLabelsOfAnOpenSubAgent(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	reader := clerk.sub("", "worker")
	require.NoError(t, clerk.session.Close())
	again := clerk.at(t.Context(), clerk.Gate, enforce.SessionConfig{ID: "chat-1", Agent: "clerk-1", Role: "clerk"})
	reader.runs("payroll", `{}`, payslip)
	again.refuses("post", leak, verdict.Deny, "guard:leak")
}

func TestARefusedRoleIsToldWhatThereIs(t *testing.T) {
	clerk := newDesk(t, teamPolicy)
	assert.Contains(t, clerk.refusesSub("wroker", "guard:scope"), "admin, clerk, helper, worker")
	assert.Contains(t, clerk.refusesSub("clerk", "guard:scope"), "Its delegates are: worker. A session that is started on the context of another")
}
