package enforce_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
)

// in returns the desk with another session of its agent at work.
func (d *desk) in(config enforce.SessionConfig) *desk {
	other := *d
	config.Agent, config.Role = "clerk-1", "clerk"
	other.ctx, other.session = start(d.t, d.Gate, config)
	return &other
}

func TestOnlySessionsThatAreAlikeShareARequest(t *testing.T) {
	d := newDesk(t, payments+`
sources: [{label: untrusted, when: tool == "browse"}]
rules: [{id: consent, when: tool == "quit", verdict: escalate, approvers: {user: true}}]`)
	pay := func(d *desk) string { return d.held("pay", payAda, "guard:irreversible") }
	plain := enforce.SessionConfig{}
	id := pay(d.in(plain))
	d.approve(id, nil)

	tainted := d.in(plain)
	tainted.runs("browse", "", payroll)
	ids := map[string]bool{id: true, pay(tainted): true}
	others := []enforce.SessionConfig{
		{Task: "a"}, {Task: "b"}, {Level: 2}, {Facts: map[string]any{"customer": "bob"}}, {ID: "s", Task: "a"}, {ID: "s", Task: "b"},
	}
	for _, config := range others {
		ids[pay(d.in(config))] = true
	}
	assert.Len(t, ids, 2+len(others))
	d.in(plain).runs("pay", payAda, "")

	asked := d.in(plain)
	_, err := d.Inbox().Answer(d.ctx, asked.held("quit", "", "consent"), true, "")
	require.NoError(t, err)
	d.in(plain).held("quit", "", "consent")
	asked.runs("quit", "", "")
}
