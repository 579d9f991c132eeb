package enforce_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/gatetest"
	"github.com/stilegate/stilegate/verdict"
)

const allowAll = "name: test\ndefault: allow\n"

var compile, inMemory, open = gatetest.Compile, gatetest.InMemory, gatetest.Open

func start(t testing.TB, gate *enforce.Gate, config enforce.SessionConfig) (context.Context, *enforce.Session) {
	t.Helper()
	ctx, session, err := gate.Start(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return ctx, session
}

// A desk is a gate with one session at work.
type desk struct {
	*enforce.Gate
	t       testing.TB
	config  enforce.Config
	ctx     context.Context
	session *enforce.Session
}

func newDesk(t testing.TB, src string) *desk { return openDesk(t, inMemory(t, src)) }

func openDesk(t testing.TB, config enforce.Config) *desk {
	d := &desk{Gate: open(t, config), t: t, config: config}
	d.ctx, d.session = start(t, d.Gate, enforce.SessionConfig{
		ID: "chat-1", Agent: "clerk-1", Role: "clerk", Facts: map[string]any{"customer": "ada"},
	})
	return d
}

func returning(result string) func(context.Context, json.RawMessage) ([]byte, error) {
	return func(context.Context, json.RawMessage) ([]byte, error) { return []byte(result), nil }
}

// runs asserts that a call is let through, gives it a result, and returns the judged arguments.
func (d *desk) runs(tool, args, result string) (judged string) {
	d.t.Helper()
	out, err := d.Do(d.ctx, tool, args, func(_ context.Context, raw json.RawMessage) ([]byte, error) {
		judged = string(raw)
		return []byte(result), nil
	})
	require.NoError(d.t, err)
	require.Equal(d.t, result, string(out))
	return judged
}

// refuses asserts that a call does not run, and which rule says so.
func (d *desk) refuses(tool, args string, want verdict.Verdict, rule string) *enforce.Refusal {
	d.t.Helper()
	_, err := d.Do(d.ctx, tool, args, func(context.Context, json.RawMessage) ([]byte, error) {
		assert.Fail(d.t, "a refused call ran")
		return nil, nil
	})
	return refusal(d.t, err, want, rule)
}

func refusal(t testing.TB, err error, want verdict.Verdict, rule string) *enforce.Refusal {
	t.Helper()
	var r *enforce.Refusal
	require.ErrorAs(t, err, &r)
	require.Equal(t, want.String()+" "+rule, r.Verdict.String()+" "+r.Rule, r.Reason)
	return r
}

// entries closes the gate, verifies its log, and returns the entries of one kind.
func entries(t testing.TB, gate *enforce.Gate, config enforce.Config, kind string) (all []*audit.Entry) {
	t.Helper()
	require.NoError(t, gate.Close())
	storage, secret, err := config.Audit()
	require.NoError(t, err)
	_, err = audit.Verify(t.Context(), storage, audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	for e, err := range audit.Read(t.Context(), storage, audit.Query{Kind: kind, Secret: secret, Unmasked: true}) {
		require.NoError(t, err)
		all = append(all, e)
	}
	return all
}

func (d *desk) entries(kind string) []*audit.Entry { return entries(d.t, d.Gate, d.config, kind) }
