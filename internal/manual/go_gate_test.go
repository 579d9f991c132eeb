package manual_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestReadme(t *testing.T) {
	ctx, _ := inFolder(t, policyOn(t, "README.md"))

	pol, err := policy.Load("stilegate.yaml")
	require.NoError(t, err)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol})
	require.NoError(t, err)
	defer gate.Close()
	refund := enforce.Tool(gate, "refund", doRefund)

	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "support-1"})
	require.NoError(t, err)
	defer session.Close()
	out, err := refund(ctx, refundArgs{OrderID: "A1", Amount: 900})
	assert.Empty(t, out)
	assert.Contains(t, read(t, filepath.Join(root, "README.md")), fmt.Sprintf("// err: %v\n", err))
}

func TestGate(t *testing.T) {
	ctx, _ := inFolder(t, desk)
	in := refundArgs{"A1", 40}

	pol, err := policy.Load("stilegate.yaml")
	require.NoError(t, err)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Dir: ".stilegate"})
	require.NoError(t, err)
	defer gate.Close()

	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: "chat-42", Agent: "support-1", Role: "support"})
	require.NoError(t, err)
	defer session.Close()

	refund := enforce.Tool(gate, "refund", doRefund)
	out, err := refund(ctx, in)
	require.NoError(t, err)
	assert.Equal(t, "refunded 40", out)

	args := `{"order_id": "A1", "amount": 5}`
	pay := func(_ context.Context, judged json.RawMessage) ([]byte, error) { return slices.Clone(judged), nil }

	result, err := gate.Do(ctx, "refund", args, func(ctx context.Context, judged json.RawMessage) ([]byte, error) {
		return pay(ctx, judged)
	})
	require.NoError(t, err)
	assert.JSONEq(t, args, string(result))

	call, err := gate.Begin(ctx, "refund", args)
	require.NoError(t, err)
	result, err = pay(call.Context(), call.Args())
	show, err := call.End(result, err)
	require.NoError(t, err)
	assert.True(t, show)
	assert.JSONEq(t, args, string(result))

	printed := standardStreams(t)
	err = refundIn(ctx, gate, 900)
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		fmt.Println(refusal.Verdict, refusal.Rule, refusal.Reason, refusal.ID)
	}
	assert.Equal(t, "deny ceiling Too much. \n", printed())
}

type crowd int

func (c crowd) Count(context.Context) (any, time.Time, error) { return int(c), time.Now(), nil }

func TestLiveFacts(t *testing.T) {
	ctx, pol := inFolder(t, "name: plant\nrules: [{id: two, when: facts.people == 2, verdict: allow}]")
	sensors := crowd(2)
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol,
		LiveFacts: []enforce.LiveFact{{Name: "people", MaxAge: time.Second,
			Fetch: func(ctx context.Context) (any, time.Time, error) { return sensors.Count(ctx) }}},
	})
	require.NoError(t, err)
	defer gate.Close()
	assert.NoError(t, refundIn(start(t, gate, "robot-7", ""), gate, 1))
}

func TestFiles(t *testing.T) {
	ctx, gate := inSession(t, "name: files\ndefault: allow\nroles: {clerk: {read: [data/**], write: [out/**]}}", "clerk")
	write(t, "data/orders.csv", "A1")
	write(t, "data/notes", "late")
	write(t, "out/report.md", "")
	pathFromTheAgent := "out/../data/notes"

	files := gate.FS(ctx)
	data, err := fs.ReadFile(files, "data/orders.csv")
	require.NoError(t, err)
	assert.Equal(t, "A1", string(data))
	data, err = files.ReadPath(pathFromTheAgent)
	require.NoError(t, err)
	err = files.WriteFile("out/report.md", data, 0o644)
	require.NoError(t, err)
	assert.Equal(t, "late", read(t, "out/report.md"))
}

func TestSubAgent(t *testing.T) {
	ctx, gate := inSession(t, policyOn(t, "docs/identity.md")+"default: allow", "planner")

	ctx, worker, err := gate.Start(ctx, enforce.SessionConfig{Agent: "worker-1", Role: "worker"})
	require.NoError(t, err)
	defer worker.Close()
	assert.Equal(t, verdict.Allow, gate.Check(ctx, "draft", nil).Verdict)
	assert.Equal(t, verdict.Deny, gate.Check(ctx, "pay", nil).Verdict)
}

func TestHandoffByToken(t *testing.T) {
	senders, gate := inSession(t, policyOn(t, "docs/identity.md")+"default: allow", "planner")
	ctx, session, job, answer := senders, gate.Session(senders), []byte("write it"), []byte("done")

	token, err := session.Handoff(ctx, enforce.Handoff{Agent: "worker-1", Role: "worker", Message: job})
	require.NoError(t, err)

	ctx = t.Context()
	ctx, worker, err := gate.Start(ctx, enforce.SessionConfig{Agent: "worker-1", Token: token, Message: job})
	require.NoError(t, err)
	receipt, err := worker.Result(ctx, answer)
	require.NoError(t, err)

	ctx = senders
	from, err := session.Receive(ctx, receipt, answer)
	require.NoError(t, err)
	assert.Equal(t, "worker-1", from.ID)
}

func TestRevoking(t *testing.T) {
	ctx, gate := inSession(t, desk, "")
	session := gate.Session(ctx)

	err := gate.Authority().Revoke(ctx, identity.GrantSubject(session.Grant()))
	require.NoError(t, err)
	assert.ErrorContains(t, refundIn(ctx, gate, 1), "revoked")
}

func TestAcknowledging(t *testing.T) {
	agentCtx, gate := inSession(t, "name: plant\nrules: [{id: slow, verdict: conditional, conditions: {set: {speed: '1'}}}]", "")
	controllerCtx := start(t, gate, "controller-7", "")
	args, ranWith := map[string]any{"speed": 3}, []byte(`{"speed": 1}`)

	b, err := gate.Bind(agentCtx, "move", args, enforce.BindConfig{Enforcer: "controller-7", Within: 5 * time.Second})
	require.NoError(t, err)
	ack, err := gate.Acknowledge(controllerCtx, b.ID, enforce.Ack{Applied: verdict.Conditional, Args: ranWith})
	require.NoError(t, err)
	assert.Empty(t, ack.Problem)
}
