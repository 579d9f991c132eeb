// Package browsertest drives the console in Chromium. It is a module of its own,
// so that the library does not depend on chromedp.
package browsertest

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

const deskPolicy = `
name: support-desk
version: "%d"
default: allow
rules:
  - {id: refund-ceiling, when: tool == "refund" && args.amount > 1000, verdict: deny, severity: high, reason: Refunds above 1000 go through the finance system.}
  - {id: large-refund, when: tool == "refund" && args.amount > 100, verdict: escalate, approvers: {group: finance}, reason: Refunds above 100 need someone in finance.}
  - {id: outgoing-mail, when: tool == "send_email", verdict: escalate, severity: high, reason: Mail to customers is read first.}
budgets:
  - {id: refunds, when: tool == "refund", amount: args.amount, unit: EUR, cap: 2000, per: agent, window: 24h}
  - {id: lookups, when: tool == "get_order", cap: 5, per: session}
people:
  - {name: support-lead, key: %q, line: 1}
  - {name: finance-lead, key: %q, groups: [finance], line: 1}
  - {name: risk-officer, key: %q, line: 2}
  - {name: auditor, key: %q, line: 3}
`

// A desk is a gate with agents at work, and its console under a path prefix.
type desk struct {
	*enforce.Gate
	t      *testing.T
	keys   [4]*person.Key
	server *httptest.Server
}

func newDesk(t *testing.T) *desk {
	d := &desk{t: t}
	for i := range d.keys {
		_, private, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		signer, err := ssh.NewSignerFromKey(private)
		require.NoError(t, err)
		d.keys[i], err = person.NewKey(signer)
		require.NoError(t, err)
	}
	var err error
	state := enforce.Config{Policy: d.version(1), Dir: t.TempDir()}
	d.Gate, err = enforce.Open(t.Context(), state)
	require.NoError(t, err)
	t.Cleanup(func() { d.Close() })
	mux := http.NewServeMux()
	mux.Handle("/ops/gate/", http.StripPrefix("/ops/gate", console.New(d.Gate, console.Config{State: &state})))
	d.server = httptest.NewServer(mux)
	t.Cleanup(d.server.Close)
	return d
}

func (d *desk) version(n int) *policy.Policy {
	p, err := policy.Compile(fmt.Appendf(nil, deskPolicy, n, d.keys[0].Public(), d.keys[1].Public(), d.keys[2].Public(), d.keys[3].Public()))
	require.NoError(d.t, err)
	return p
}

func (d *desk) link() string {
	link, err := console.Link(d.t.Context(), d.Gate, d.keys[1], d.server.URL+"/ops/gate")
	require.NoError(d.t, err)
	return link
}

// call makes a call as an agent, and returns its refusal.
func (d *desk) call(agent, tool, args string) error {
	ctx, session, err := d.Start(d.t.Context(), enforce.SessionConfig{ID: "chat-" + agent, Agent: agent, Role: "support"})
	require.NoError(d.t, err)
	d.t.Cleanup(func() { session.Close() })
	_, err = d.Do(ctx, tool, args, func(context.Context, json.RawMessage) ([]byte, error) { return []byte("ok"), nil })
	return err
}

const (
	refund = `{"order_id": "A-2291", "amount": 480, "note": "Arrived broken.\nSee photo\u202egpj.exe", "items": [{"sku": "LAMP-7", "count": 2}]}`
	email  = `{"to": "customer@example.com", "subject": "<img src=x onerror=alert(1)>", "body": "Caf\u00e9 order: your refund is on its way."}`
)

// work gives every view something to show.
func (d *desk) work() {
	ctx := d.t.Context()
	for i := range 5 {
		require.NoError(d.t, d.call("support-2", "get_order", fmt.Sprintf(`{"id": "B-%d", "api_key": "hunter2hunter2"}`, 1040+i)))
	}
	for i := range 4 {
		require.NoError(d.t, d.call("support-1", "get_order", fmt.Sprintf(`{"id": "A-%d"}`, 2288+i)))
	}
	require.NoError(d.t, d.call("support-1", "refund", `{"order_id": "A-2288", "amount": 95.5}`))
	require.Error(d.t, d.call("support-3", "refund", `{"order_id": "C-17", "amount": 1900}`))
	require.Error(d.t, d.call("support-1", "refund", refund))
	require.Error(d.t, d.call("support-2", "send_email", email))
	require.Error(d.t, d.call("support-3", "refund", `{"order_id": "C-18", "amount": 240}`))
	require.NoError(d.t, d.Freeze(ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "crawler-7", Reason: "Left its list of hosts.", By: "watchdog"}))

	for n, signers := range [][]*person.Key{d.keys[1:], d.keys[2:3]} {
		v, err := d.Registry().Draft(ctx, d.version(n+1), d.keys[0])
		require.NoError(d.t, err)
		if n > 0 {
			require.NoError(d.t, d.Registry().Shadow(ctx, v.Number, d.keys[0]))
		}
		for _, key := range signers {
			_, err = d.Registry().Sign(ctx, v.Number, key)
			require.NoError(d.t, err)
		}
		if n == 0 {
			_, err = d.Registry().Promote(ctx, v.Number)
			require.NoError(d.t, err)
		}
	}
}
