package policy_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestEveryKeyIsRead(t *testing.T) {
	p := desk(t)
	assert.Empty(t, p.Warnings())
	assert.Equal(t, "1.10", p.ID().Version)
	assert.True(t, filepath.IsAbs(p.Path()))
	assert.Equal(t, []string{"researcher", "support"}, p.Roles())
	role, _ := p.Role("support")
	assert.Equal(t, policy.Role{
		Level: 1, Tier: "T3", Depth: 2, Sandbox: "kernel", PassesOn: verdict.Scope{Tools: []string{"search"}},
		Scope: verdict.Scope{
			Tools: []string{"get_order", "read_customer", "refund", "send_email", "job_status"},
			Hosts: []string{"api.example.com", "*.docs.example.com"}, Read: []string{"data/**"}, Write: []string{"out/**", "mem:notes/*"},
			Commands: []string{"git status", "grep"}, Env: []string{"LANG", "GOFLAGS=-mod=mod"}, Delegates: []string{"researcher"},
		},
		Credentials: []policy.Credential{
			{Host: "api.example.com", Header: "Authorization", Prefix: "Bearer ", Env: "API_KEY"},
			{Host: "docs.example.com:8443", Header: "X-Key", File: "keys/docs"},
		},
	}, role)
	_, known := p.Role("nobody")
	assert.False(t, known)

	assert.Equal(t, []string{"api.example.com"}, p.Inside().Hosts)
	assert.Equal(t, 7, p.LoopRepeats())
	assert.Equal(t, 5, compile(t, "").LoopRepeats())
	assert.True(t, p.Excepts(verdict.GuardLoop, call(t, "job_status", `{}`)))
	assert.False(t, p.Excepts(verdict.GuardExposure, call(t, "job_status", `{}`)))
	assert.False(t, p.Excepts(verdict.GuardLeak, call(t, "send_email", `{}`)), "an error excepts nothing")

	refunds := p.Budgets()[1]
	assert.Equal(t, "2000.1 agent", fmt.Sprint(refunds.Cap, refunds.Per))
	assert.Equal(t, 36*time.Hour, refunds.Window)
	assert.Equal(t, "calls", p.Budgets()[2].Unit)
	assert.Equal(t, []string{"owner"}, p.Remembered())
	assert.Equal(t, 3, p.People()[0].Level)
	assert.Contains(t, p.Hazards(), p.Rules()[0].Hazards[0])
	assert.Equal(t, strings.Fields("bash get_order http job_status memory_write read_customer refund search send_email"), p.ToolNames())

	for model, want := range map[string]string{"large-1": "{usd 3 15 0.3 3.75} true", "large-2-x": "{eur 0.1 0.7 0.1 0.1} true", "small": "{ 0 0 0 0} false"} {
		price, ok := p.Price(model)
		assert.Equal(t, want, fmt.Sprint(price, ok))
	}
}

func TestCapsAndWindowsAreExact(t *testing.T) {
	for text, want := range map[string]string{
		"0.1234567890123456789": "0.1234567890123456789", "9007199254740993": "9007199254740993", "1_000": "1000", "2.5e3": "2500", `".5"`: "0.5", "010": "10",
	} {
		assert.Equal(t, want, compile(t, "budgets: [{id: b, per: task, cap: "+text+"}]").Budgets()[0].Cap.String())
	}
	for text, want := range map[string]time.Duration{"2w": 336 * time.Hour, "0.5d": 12 * time.Hour, "1h 30m": 90 * time.Minute, "24H": 24 * time.Hour} {
		assert.Equal(t, want, compile(t, "budgets: [{id: b, per: task, cap: 1, window: "+text+"}]").Budgets()[0].Window)
	}
}

func TestTestsBecomeLines(t *testing.T) {
	p := compile(t, `tests:
  - {tool: a}
  - tool: b
    args: {n: 12345678901234567890123, f: 1.10, h: 0x1F, d: 2027-01-02, s: "1", l: [true, ~], y: yes}
    session: 7
    agent: {id: 1, level: 2}
    time: 2027-01-02 03:04:05
    result: {ok: True}
    want: Deny`)
	assert.Equal(t, []policy.Test{
		{Line: 3, JSON: []byte(`{"tool":"a","args":{}}`)},
		{Line: 4, JSON: []byte(`{"tool":"b","args":{"n":12345678901234567890123,"f":1.10,"h":31,"d":"2027-01-02","s":"1","l":[true,null],"y":"yes"},` +
			`"agent":{"id":"1","level":2},"session":"7","time":"2027-01-02T03:04:05Z","result":{"ok":true},"want":"deny"}`)},
	}, p.Tests())
}

func TestAnchorsAndMerges(t *testing.T) {
	p := compile(t, "roles:\n  a: &base {tools: [x], level: 1}\n  b: {<<: *base, level: 2}\n---\n")
	b, _ := p.Role("b")
	assert.Equal(t, []string{"x"}, b.Scope.Tools)
	assert.Equal(t, 2, b.Level)
}

func TestEncodingsGiveTheSamePolicy(t *testing.T) {
	src, err := os.ReadFile("testdata/desk.yaml")
	require.NoError(t, err)
	crlf := bytes.ReplaceAll(src, []byte("\n"), []byte("\r\n"))
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(src)
	want := desk(t)
	for _, variant := range [][]byte{crlf, append([]byte("\uFEFF"), src...), little, big} {
		p, err := policy.Compile(variant)
		require.NoError(t, err)
		assert.Equal(t, want.ID(), p.ID())
		assert.Equal(t, want.Rules(), p.Rules())
	}
	other, err := policy.Compile(append(src, "# a comment"...))
	require.NoError(t, err)
	assert.NotEqual(t, want.ID().Hash, other.ID().Hash)
}

func TestLoadNamesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.yaml")
	_, err := policy.Load(path)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, os.WriteFile(path, []byte("name: a\ndefault: maybe\nrule: []\n"), 0o600))
	_, err = policy.Load(path)
	assert.EqualError(t, err, path+`:2:10: default cannot be "maybe"; use one of allow, escalate, deny`+"\n"+
		path+`:3:1: unknown key "rule" in a policy; did you mean "rules"?`)
}

func FuzzCompile(f *testing.F) {
	src, err := os.ReadFile("testdata/desk.yaml")
	require.NoError(f, err)
	f.Add(string(src))
	for _, c := range append(mistakes, doubts...) {
		f.Add("name: test\n" + strings.Replace(c.body, "→", "", 1))
	}
	f.Fuzz(func(t *testing.T, src string) {
		p, err := policy.Compile([]byte(src))
		if err != nil {
			var problems policy.Problems
			require.ErrorAs(t, err, &problems)
			for _, problem := range problems {
				require.Positive(t, min(problem.Line, problem.Column, len(problem.Message)), problem)
			}
			return
		}
		for _, test := range p.Tests() {
			require.Contains(t, object(t, string(test.JSON)), "tool")
		}
		for _, name := range append([]string{"other"}, p.ToolNames()...) {
			a, tool := &verdict.Action{Tool: name}, p.Tool(name)
			require.NotEmpty(t, p.Explain(a).Decision.Reason)
			require.Subset(t, tool.MayLabel(a), tool.Labels(a, "text"))
			require.Equal(t, tool.SeenBy(a) == nil, len(tool.SeenBy(a)) == 0)
			_, _ = tool.Charges(a, nil)
			tool.Remember(a, "text")
		}
	})
}

func TestPoliciesInTheManual(t *testing.T) {
	page, err := os.ReadFile("../docs/policy.md")
	require.NoError(t, err)
	blocks := strings.Split(string(page), "```yaml")[1:]
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		src, _, _ := strings.Cut(block, "```")
		p, err := policy.Compile([]byte(src))
		require.NoError(t, err, src)
		assert.Empty(t, p.Warnings(), src)
	}
}
