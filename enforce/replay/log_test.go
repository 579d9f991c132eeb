package replay_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/verdict"
)

const allowAll = "name: desk\ndefault: allow\n"

// calls spells lines, by default of one session, from a tool and any other keys.
func calls(specs ...string) (lines []string) {
	for _, spec := range specs {
		tool, more, _ := strings.Cut(spec, " ")
		if more != "" {
			more = ", " + more
		}
		if !strings.Contains(more, `"session"`) {
			more += `, "session": "s"`
		}
		lines = append(lines, fmt.Sprintf(`{"tool": %q%s}`, tool, more))
	}
	return lines
}

func TestChanges(t *testing.T) {
	const (
		owner   = "remember: [{name: owner, when: tool == 'get', key: args.id, value: result.owner}]\n"
		ownOnly = "rules: [{id: own, when: \"tool == 'pay' && session.seen.owner[args.id] != facts.me\", verdict: deny}]\n"
		private = "sources: [{label: private, when: tool == 'read'}]\n"
		secret  = "the quick brown fox jumps over the lazy dog, twice over"
		noX     = "rules: [{id: no-x, when: tool == 'x', verdict: deny}]\n"
		halt    = "rules: [{id: halt, when: tool == 'x', verdict: freeze}]\n"
		two     = "budgets: [{id: two, cap: 2, per: session}]\n"
	)
	orders := calls(`get "args": {"id": "A"}, "result": {"owner": "ada"}, "facts": {"me": "ada"}`, `get "args": {"id": "B"}, "result": {"owner": "bob"}`,
		`pay "args": {"id": "A"}`, `pay "args": {"id": "B"}`, `pay "args": {"id": "A"}, "session": "child", "parent": "s"`)
	leak := calls("send", `read "result": "`+secret+`"`, `send "args": {"text": "`+secret+`"}`, "keep")
	for name, c := range map[string]struct {
		was, now string
		lines    []string
		want     []string
	}{
		"a new rule":     {"", noX, calls("x", "y", "x"), []string{"no-x: allow to deny [1 3]"}},
		"a dropped rule": {noX, "", calls("y", "x"), []string{"no-x: deny to allow [2]"}},
		"a window, by the recorded times": {"", "budgets: [{id: b, cap: 1, per: fleet, window: 1h}]",
			calls(`x "time": "2020-01-01T09:00:00Z"`, `x "time": "2020-01-01T09:30:00Z"`, `x "time": "2020-01-01T11:00:00Z"`), []string{"budget:b: allow to deny [2]"}},
		"a refusal frees a budget": {two, two + noX, calls("x", "y", "y", "y"), []string{"no-x: allow to deny [1]", "budget:two: deny to allow [3]"}},
		"a call spends one":        {two + noX, two, calls("x", "y", "y"), []string{"no-x: deny to allow [1]", "budget:two: allow to deny [3]"}},
		"refunds": {"tools: {x: {failed: result == 'no'}}", "tools: {x: {failed: result == 'no'}}\n" + two,
			calls(`x "result": "no"`, "x", "x", "x"), []string{"budget:two: allow to deny [4]"}},
		"loops":                       {"", "guards: {loop: {repeats: 2}}", calls(`x "result": 1`, `x "result": 2`, `x "result": 2`, `x "result": 2`), []string{"guard:loop: allow to deny [4]"}},
		"counts":                      {"", "rules: [{id: once, when: \"'x' in session.calls\", verdict: deny}]", calls("y", "x", "y"), []string{"once: allow to deny [3]"}},
		"a rule on remembered values": {owner, owner + ownOnly, orders, []string{"own: allow to deny [4]"}},
		"a new remember":              {"", owner + ownOnly, orders, []string{"3: it reads what this policy remembers differently: owner"}},
		"recorded labels": {private + "inside: {tools: ['*']}", private + "inside: {tools: [read]}", leak,
			[]string{"guard:leak: allow to deny [3]", "guard:exposure: allow to escalate [4]"}},
		"a tool whose name the log hides": {private + "inside: {tools: ['*']}\nrules: [{id: odd, when: tool.startsWith('the'), verdict: deny}]", private + "inside: {tools: ['*']}",
			[]string{leak[1], `{"session": "s", "tool": "` + secret + `"}`}, []string{"odd: deny to allow [2]"}},
		"a new source": {"", private + "inside: {tools: [read, keep]}", leak, []string{"1: it depends on labels that this policy would have given differently: private"}},
		"a new freeze": {"", halt, calls("x", "y", `y "session": "other"`), []string{"halt: allow to freeze [1]", "guard:frozen: allow to deny [2]"}},
		"a spared freeze": {halt, noX, calls("x", "y"),
			[]string{"halt: freeze to deny [1]", "1: it came under a freeze that this policy would not have imposed"}},
		"conditions": {"rules: [{id: cap, verdict: conditional, conditions: {set: {n: 'math.least(args.n, 9)'}}}]",
			"rules: [{id: cap, verdict: conditional, conditions: {set: {n: 'math.least(args.n, 5)'}}}]",
			calls(`x "args": {"n": 3}`, `x "args": {"n": 7}`), []string{"cap: conditional to conditional [2]"}},
		"a sender's scope": {"", "roles: {a: {tools: [x], delegates: [b]}, b: {tools: [x, y]}}",
			calls(`x "agent": {"role": "a"}`, `x "session": "c", "parent": "s", "agent": {"role": "b"}`, `y "session": "c"`), []string{"guard:scope: allow to deny [3]"}},
		"levels without roles": {"rules: [{id: junior, when: agent.level < 2, verdict: deny}]", "",
			calls(`x "agent": {"level": 1}`, `x "agent": {"level": 2}`, `x "agent": {"level": 1}`), []string{"junior: deny to allow [1 3]"}},
		"a refused handoff": {"roles: {a: {tools: [x]}, b: {tools: [x]}}", "roles: {a: {tools: [x], delegates: [b]}, b: {tools: [x]}}",
			calls(`x "agent": {"role": "a"}`, `x "session": "c", "parent": "s", "agent": {"role": "b"}`), []string{"guard:scope: deny to allow [2]"}},
		"an entry too long for the log": {"", "rules: [{id: long, when: size(tool) > 69999, verdict: deny}]", calls(strings.Repeat("x", 70000)), []string{"long: allow to deny [1]"}},
	} {
		t.Run(name, func(t *testing.T) {
			state := record(t, allowAll+c.was, c.lines...)
			assert.Empty(t, brief(under(t, state, allowAll+c.was)))
			assert.Equal(t, c.want, brief(under(t, state, allowAll+c.now)))
		})
	}
}

func session(t *testing.T, config enforce.Config) (*enforce.Gate, context.Context) {
	gate := open(t, config)
	ctx, _, err := gate.Start(t.Context(), enforce.SessionConfig{ID: "s"})
	require.NoError(t, err)
	return gate, ctx
}

func TestUsageCountsAgainstANewBudget(t *testing.T) {
	config := inMemory(t, allowAll)
	gate, ctx := session(t, config)
	for i := range 3 {
		call, err := gate.Begin(ctx, "think", map[string]int{"n": i})
		require.NoError(t, err)
		require.NoError(t, call.Use("tokens", 60))
		_, err = call.End(nil, nil)
		require.NoError(t, err)
	}
	require.NoError(t, gate.Close())
	assert.Equal(t, []string{"budget:t: allow to deny [3]"}, brief(under(t, config, allowAll+"budgets: [{id: t, unit: tokens, cap: 100, per: task}]")))
}

func TestCallsThatCannotBeJudged(t *testing.T) {
	config := inMemory(t, allowAll)
	config.LiveFacts = []enforce.LiveFact{{Name: "wind", Fetch: func(context.Context) (any, time.Time, error) { return 1, time.Now(), nil }}}
	gate, ctx := session(t, config)
	do := func(tool, args string) {
		_, err := gate.Do(ctx, tool, args, idle)
		require.NoError(t, err)
	}
	do("old", `{"a": 1}`)
	_, err := gate.Log().Prune(ctx, audit.PruneOptions{Before: time.Now()})
	require.NoError(t, err)
	do("lift", "")
	do("file.read", `{"path": "notes"}`)
	do("last", "")
	require.NoError(t, gate.Close())
	require.NoError(t, os.Symlink("elsewhere", filepath.Join(config.Root, "notes")))
	assert.Equal(t, []string{
		"1: its arguments were pruned", "1: it reads a live fact that was not fetched: wind", "1: its paths or programs no longer resolve as they did",
	}, brief(under(t, config, allowAll+"rules: [{id: calm, when: tool == 'lift' && facts.wind > 5, verdict: deny}]")))
}

func TestReportIsBoundedAndMasked(t *testing.T) {
	var lines []string
	for i := range 2 * replay.Listed {
		lines = append(lines, fmt.Sprintf(`{"tool": "x", "args": {"password": "hunter2"}, "time": %q}`, time.Unix(int64(i+1), 0).UTC().Format(time.RFC3339)))
	}
	config := replay.Config{Config: record(t, allowAll, lines...), Since: time.Unix(11, 0)}
	config.Policy = compile(t, "name: none")
	each := 0
	config.Each = func(*replay.Change) error { each++; return nil }
	report, err := replay.Log(t.Context(), config)
	require.NoError(t, err)
	assert.Equal(t, 2*replay.Listed-10, each)
	require.Len(t, report.Groups, 1)
	g := report.Groups[0]
	assert.EqualValues(t, each, g.Count)
	require.Len(t, g.Changes, replay.Listed)
	assert.Equal(t, replay.Side{Verdict: verdict.Allow, Rule: "default", Reason: g.Changes[0].Was.Reason}, g.Changes[0].Was)
	assert.EqualValues(t, 11, g.Changes[0].Call)
	assert.NotContains(t, string(g.Changes[0].Args), "hunter2")

	config.Each = func(*replay.Change) error { return os.ErrClosed }
	_, err = replay.Log(t.Context(), config)
	require.ErrorIs(t, err, os.ErrClosed)
}

func TestLogNamesNoFolderOfTheMachine(t *testing.T) {
	const src = allowAll + "roles: {a: {read: [data/**], commands: [./build], delegates: [b]}, b: {read: [data/**]}}"
	config := inMemory(t, src)
	gate := open(t, config)
	ctx, sender, err := gate.Start(t.Context(), enforce.SessionConfig{ID: "s", Agent: "ada", Role: "a"})
	require.NoError(t, err)
	_, _, err = gate.Start(ctx, enforce.SessionConfig{Agent: "bob", Role: "b"})
	require.NoError(t, err)
	_, err = sender.Handoff(ctx, enforce.Handoff{Agent: "cy", Role: "b", Scope: &verdict.Scope{Read: []string{"data/x"}}})
	require.NoError(t, err)
	_, err = sender.Handoff(ctx, enforce.Handoff{Agent: "cy", Role: "b", Scope: &verdict.Scope{Read: []string{"other"}}})
	require.Error(t, err)

	// A replay still needs the root after the entry that holds it is pruned.
	_, err = gate.Log().Prune(ctx, audit.PruneOptions{Before: time.Now()})
	require.NoError(t, err)
	_, err = gate.Do(ctx, "file.read", map[string]string{"path": filepath.Join(config.Root, "data", "x")}, idle)
	require.NoError(t, err)
	require.NoError(t, gate.Close())
	assert.Empty(t, brief(under(t, config, src)))

	for e, err := range audit.Read(t.Context(), config.Log, audit.Query{Unmasked: true}) {
		require.NoError(t, err)
		assert.NotContains(t, string(e.Raw), t.Name())
	}
}

func TestAHeldCallIsReplayedWithTheTimeThatWasApproved(t *testing.T) {
	const stamped = allowAll + `rules: [{id: stamp, verdict: escalate}, {id: at, verdict: conditional, conditions: {set: {at: string(now)}}}]`
	config := inMemory(t, stamped)
	gate, ctx := session(t, config)
	_, err := gate.Do(ctx, "pay", "", idle)
	var held *enforce.Refusal
	require.ErrorAs(t, err, &held)
	_, err = gate.Inbox().Approve(ctx, held.ID, nil)
	require.NoError(t, err)
	_, err = gate.Do(ctx, "pay", "", idle)
	require.NoError(t, err)
	require.NoError(t, gate.Close())
	assert.Empty(t, brief(under(t, config, stamped)))
}

func TestAModelCallThatCannotBeJudgedCostsWhatItUsed(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"usage":{"output_tokens":700}}`)
	}))
	defer api.Close()
	capped := func(tokens int) string {
		return fmt.Sprintf("%sinside: {hosts: [%q]}\nbudgets: [{id: t, unit: tokens, cap: %d, per: task}]", allowAll, api.Listener.Addr(), tokens)
	}
	config := inMemory(t, capped(3000))
	gate, ctx := session(t, config)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, api.URL+"/v1/messages", strings.NewReader(`{"model":"m","max_tokens":1024}`))
	require.NoError(t, err)
	resp, err := gate.Transport(nil).RoundTrip(req)
	require.NoError(t, err)
	_, err = io.ReadAll(resp.Body)
	require.NoError(t, errors.Join(err, resp.Body.Close()))
	require.NoError(t, gate.Session(ctx).Report(ctx, "tokens", 299))
	_, err = gate.Do(ctx, "look", "", idle)
	require.NoError(t, errors.Join(err, gate.Close()))

	const skipped = "1: only a hash of its arguments was kept"
	assert.Equal(t, []string{skipped}, brief(under(t, config, capped(1100))), "its estimate fits")
	assert.Equal(t, []string{skipped}, brief(under(t, config, capped(1000))), "its estimate does not")
	assert.Equal(t, []string{"budget:t: allow to deny [2]", skipped}, brief(under(t, config, capped(999))))
}
