package analysis_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// logOf takes lines through a gate, and returns its log and the log's secret.
func logOf(t testing.TB, p *policy.Policy, root string, lines []string) (audit.Storage, []byte) {
	config := enforce.Config{Policy: p, Root: root, Store: store.NewMemory(), Log: audit.Memory(), Secret: make([]byte, 32), Buffered: true}
	defer config.Store.Close()
	gate, err := enforce.Open(t.Context(), config)
	require.NoError(t, err)
	e := gate.Evaluator()
	for _, line := range lines {
		_, err := e.Eval(t.Context(), []byte(line))
		require.NoError(t, err)
	}
	require.NoError(t, e.Close())
	require.NoError(t, gate.Close())
	storage, secret, err := config.Audit()
	require.NoError(t, err)
	return storage, secret
}

func review(t testing.TB, p *policy.Policy, root string, storage audit.Storage, secret []byte) map[string]*analysis.Review {
	needs, err := replay.Needs(p, root)
	require.NoError(t, err)
	reviews, err := analysis.ReviewCalls(p, root, analysis.FromLog(t.Context(), storage, audit.Query{Secret: secret}), needs)
	require.NoError(t, err)
	return reviews
}

const desk = `{name: p, default: allow, tools: {fetch: {as: http, from: {url: address}}}, roles: {
  lead: {tools: ["get_*", pay, search], hosts: ["*.example.com", idle.org], read: [data/**], write: [out/**], delegates: [aide, idle]},
  aide: {tools: [search], commands: [git, grep], read: [src/**]},
  idle: {tools: [pay]}}}`

var deskCalls = []string{
	`{"session": "l", "agent": {"role": "lead"}, "tool": "get_order"}`,
	`{"session": "l", "tool": "wipe"}`, `{"session": "l", "tool": "wipe"}`,
	`{"session": "l", "tool": "fetch", "args": {"address": "https://api.example.com/x"}}`,
	`{"session": "l", "tool": "http", "args": {"url": "https://else.org:81/x"}}`,
	`{"session": "l", "tool": "file.read", "args": {"path": "data/2027/a.csv"}}`,
	`{"session": "l", "tool": "file.read", "args": {"path": "out/b"}}`,
	`{"session": "a", "parent": "l", "agent": {"role": "aide"}, "tool": "search"}`,
	`{"agent": {"role": "aide"}, "tool": "exec", "args": {"command": "git status"}}`,
	`{"agent": {"role": "ghost"}, "tool": "pay"}`,
}

func TestReview(t *testing.T) {
	p, root := compile(t, desk), tempRoot(t)
	storage, secret := logOf(t, p, root, deskCalls)
	all := review(t, p, root, storage, secret)
	lead := all["lead"]
	assert.EqualValues(t, 7, lead.Calls)
	assert.Equal(t, verdict.Scope{Tools: []string{"pay", "search"}, Hosts: []string{"idle.org"}, Delegates: []string{"idle"}}, lead.Unused)
	assert.Equal(t, []analysis.Count{{List: analysis.Tools, Name: "wipe", Calls: 2}, {List: analysis.Hosts, Name: "else.org:81", Calls: 1}}, lead.Outside)
	assert.Equal(t, verdict.Scope{Tools: []string{"get_order"}, Hosts: []string{"api.example.com"}, Read: []string{"data/2027/**", "out/**"}, Delegates: []string{"aide"}}, lead.Proposed)
	assert.Equal(t, verdict.Scope{Tools: []string{"search"}}, lead.PassesOn)
	assert.Equal(t, verdict.Scope{Tools: []string{"search"}, Read: []string{"src/**"}, Commands: []string{"git"}}, all["aide"].Proposed)
	assert.Equal(t, []string{"pay"}, all["idle"].Unused.Tools)
	assert.True(t, all["ghost"].Unknown)

	blind := review(t, p, root, storage, nil)["lead"]
	assert.EqualValues(t, 3, blind.Unread)
	assert.Equal(t, []string{"*.example.com", "idle.org"}, blind.Proposed.Hosts, "what cannot be seen is not dropped")
}

func TestProposalPassesWhatPassed(t *testing.T) {
	root := tempRoot(t)
	for seed := range 40 {
		g := seeded(seed)
		roles := object{"a": g.role(), "b": g.role(), "c": g.role()}
		src := object{"name": "p", "default": "allow", "roles": roles, "tools": g.catalogue()}
		var lines []string
		for id := range 15 {
			chain, _ := g.chain(t, id, g.call())
			lines = append(lines, chain...)
		}
		before := compile(t, asJSON(t, src))
		storage, secret := logOf(t, before, root, lines)
		for name, r := range review(t, before, root, storage, secret) {
			role := object{"passes_on": r.PassesOn, "level": roles[name].(object)["level"]}
			if depth := roles[name].(object)["depth"]; depth != nil {
				role["depth"] = depth
			}
			require.NoError(t, json.Unmarshal([]byte(asJSON(t, r.Proposed)), &role))
			roles[name] = role
		}
		after := compile(t, asJSON(t, src))
		was := judge(t, before, root, lines)
		for i, is := range judge(t, after, root, lines) {
			require.Equal(t, was[i].Verdict, is.Verdict, "%s\n%s\n%s\n%s", before.Source(), after.Source(), strings.Join(lines[max(0, i-3):i+1], "\n"), is.Reason)
		}
	}
}

// The review should take no longer than to decode each entry into a map.
func BenchmarkReview(b *testing.B) {
	p, root := compile(b, desk), tempRoot(b)
	for name, calls := range map[string][]string{"tools": deskCalls[:3], "mixed": deskCalls, "files": {deskCalls[0], deskCalls[5], deskCalls[6]}} {
		var lines []string
		for i := range 20_000 {
			lines = append(lines, strings.ReplaceAll(calls[i%len(calls)], `"l"`, fmt.Sprintf(`"l%d"`, i/30)))
		}
		storage, secret := logOf(b, p, root, lines)
		var entries [][]byte
		for e, err := range audit.Read(b.Context(), storage, audit.Query{Unmasked: true}) {
			require.NoError(b, err)
			entries = append(entries, e.Raw)
		}
		b.Run(name+"/review", func(b *testing.B) {
			for b.Loop() {
				review(b, p, root, storage, secret)
			}
		})
		b.Run(name+"/decode", func(b *testing.B) {
			for b.Loop() {
				for _, entry := range entries {
					if err := json.Unmarshal(entry, new(object)); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}
