package enforce_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/verdict"
)

const strictPolicy = `
name: strict
rules:
  - {id: ask, when: tool == "ask", verdict: escalate}
  - {id: stop, when: tool == "stop", verdict: freeze}
  - {id: cap, when: tool == "query", verdict: conditional, conditions: {set: {limit: 10}}}
  - {id: pay, when: tool == "pay", verdict: allow}
budgets:
  - {id: money, when: tool == "pay", amount: args.amount, cap: 10, per: fleet}
  - {id: rows, when: tool == "query", amount: args.limit, cap: 15, per: fleet}
`

func TestObservingEnforcesNoVerdict(t *testing.T) {
	config := inMemory(t, strictPolicy)
	config.Observe = true
	d := openDesk(t, config)
	for _, tool := range []string{"other", "ask", "stop", "query", "query", "pay", "pay"} {
		echo := enforce.Tool(d.Gate, tool, func(_ context.Context, in map[string]int) (map[string]int, error) { return in, nil })
		in := map[string]int{"limit": 99, "amount": 8}
		out, err := echo(d.ctx, in)
		require.NoError(t, err)
		assert.Equal(t, in, out)
	}
	d.runs("pay", `{"amount":"all"}`, "")
	assert.Equal(t, verdict.Allow, d.Check(d.ctx, "other", nil).Verdict)
	assert.Empty(t, d.pending())
	for _, a := range d.alerts() {
		assert.Equal(t, a.Kind != "budget", a.Observed)
	}

	var got []string
	for _, e := range d.entries(audit.KindDecision) {
		assert.True(t, e.Decision.Observed)
		got = append(got, fmt.Sprint(e.Decision.Verdict, " ", e.Decision.Rule))
	}
	assert.Equal(t, []string{
		"deny default", "escalate ask", "freeze stop", "conditional cap", "deny budget:rows", "allow pay", "deny budget:money", "deny budget:money",
	}, got)
}

func TestObservingKeepsTheGateSafe(t *testing.T) {
	config := inMemory(t, strictPolicy)
	log := &shakyLog{Storage: config.Log}
	config.Observe, config.Log = true, log
	d := openDesk(t, config)
	d.refuses("file.read", `{"path":".stilegate/secret"}`, verdict.Deny, "guard:self")
	d.refuses("exec", `{"command":"cat .stilegate/secret"}`, verdict.Deny, "guard:self")
	d.refuses("other", `[`, verdict.Deny, "guard:args")
	require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	d.refuses("other", "", verdict.Deny, "guard:frozen")
	require.NoError(t, d.Unfreeze(d.ctx, verdict.PerFleet, "", nil))
	for e, err := range audit.Read(d.ctx, log, audit.Query{Kind: audit.KindDecision}) {
		require.NoError(t, err)
		assert.False(t, e.Decision.Observed)
	}
	log.failing.Store(true)
	d.refuses("other", "", verdict.Deny, "guard:fault")
}

func TestObservingSendsRequestsAsTheyWereMade(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ", string(body))
	}))
	defer server.Close()
	config := inMemory(t, fmt.Sprintf(`
name: web
inside: {hosts: [%q]}
rules: [{id: blank, when: args.method == "PUT", verdict: conditional, conditions: {set: {body: '"changed"'}}}]
`, server.Listener.Addr()))
	config.Observe = true
	d, team := openDesk(t, config), newDuo(t)
	number := team.shadow(t, d.Gate, config.Policy.Source()+team.people())
	for _, method := range []string{http.MethodPost, http.MethodPut} {
		request, err := http.NewRequestWithContext(d.ctx, method, server.URL, strings.NewReader("mine"))
		require.NoError(t, err)
		response, err := d.Transport(&http.Transport{}).RoundTrip(request)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Equal(t, method+" mine", string(body))
	}
	tally, err := d.Registry().Differences(d.ctx, number)
	require.NoError(t, err)
	assert.Equal(t, &registry.Tally{Judged: 2}, tally, "the same rules make no difference")
}
