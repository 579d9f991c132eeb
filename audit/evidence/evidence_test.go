package evidence_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

type state struct {
	*enforce.Gate
	t       *testing.T
	storage audit.Storage
}

func open(t *testing.T, src string, observe bool) *state {
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	s, memory := &state{t: t, storage: audit.Memory()}, store.NewMemory()
	s.Gate, err = enforce.Open(t.Context(), enforce.Config{Policy: p, Store: memory, Log: s.storage, Secret: make([]byte, 32), Observe: observe})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close(); memory.Close() })
	return s
}

func (s *state) start(ctx context.Context, config enforce.SessionConfig) (context.Context, *enforce.Session) {
	ctx, session, err := s.Start(ctx, config)
	require.NoError(s.t, err)
	return ctx, session
}

func (s *state) call(ctx context.Context, tool string, args any) *enforce.Refusal {
	_, err := s.Do(ctx, tool, args, func(context.Context, json.RawMessage) ([]byte, error) { return nil, nil })
	refusal, _ := err.(*enforce.Refusal) //nolint:errorlint // Do returns it as it is
	return refusal
}

func (s *state) key() string {
	require.NoError(s.t, s.Log().Flush(s.t.Context()))
	key, err := audit.Key(s.t.Context(), s.storage)
	require.NoError(s.t, err)
	return key
}

func TestTrendsCountEachHitInItsStep(t *testing.T) {
	for seed, spread := range []time.Duration{time.Second, time.Hour, 90 * 24 * time.Hour, 200 * 365 * 24 * time.Hour} {
		s, r := open(t, "name: p", false), rand.New(rand.NewPCG(uint64(seed), 1))
		times := map[string][]time.Time{}
		for range 300 {
			agent, at := fmt.Sprint("a", min(r.IntN(5), 2)), time.Unix(0, 0).Add(time.Duration(r.Int64N(int64(spread)))-spread/2)
			_, err := s.Log().Decide(&audit.Decision{Time: at, Agent: verdict.Agent{ID: agent}, Rule: "r"}, nil)
			require.NoError(t, err)
			times[agent] = append(times[agent], at)
		}
		p, err := evidence.FindPatterns(t.Context(), s.storage, audit.Query{})
		require.NoError(t, err)
		require.Len(t, p.Hits, 3)
		assert.Equal(t, "a2", p.Hits[0].Agent)
		assert.LessOrEqual(t, p.Axis.Steps, 32)
		for _, hit := range p.Hits {
			want := make([]int64, p.Axis.Steps)
			for _, at := range times[hit.Agent] {
				want[(at.Unix()-p.Axis.Start.Unix())/p.Axis.Seconds]++
			}
			assert.Equal(t, want, hit.Trend)
			assert.EqualValues(t, len(times[hit.Agent]), hit.Verdicts.Deny)
		}
	}
}

func TestAlwaysApproved(t *testing.T) {
	s := open(t, "name: p\nrules: [{id: ask, verdict: escalate, approvers: {user: true}}]", false)
	ctx, _ := s.start(t.Context(), enforce.SessionConfig{Agent: "a"})
	for tool, answers := range map[string][]bool{"always": {true, true, true}, "mostly": {true, true, true, false}, "seldom": {true}} {
		for i, yes := range answers {
			_, err := s.Inbox().Answer(ctx, s.call(ctx, tool, map[string]int{"n": i}).ID, yes, "")
			require.NoError(t, err)
		}
	}
	p, err := evidence.FindPatterns(ctx, s.storage, audit.Query{})
	require.NoError(t, err)
	assert.Equal(t, []evidence.Escalation{{Rule: "ask", Tool: "always", Approved: 3}}, p.AlwaysApproved)
}

func sketch(sessions []*evidence.Session) string {
	var parts []string
	for _, s := range sessions {
		rule, _, _ := strings.Cut(s.Refused, " ")
		parts = append(parts, fmt.Sprintf("%s/%s%s(%s)[%s]", s.Agent.ID, s.ID, rule, s.Calls, sketch(s.Handoffs)))
	}
	return strings.Join(parts, " ")
}

func TestHandoffs(t *testing.T) {
	s := open(t, "name: p\ndefault: allow\nroles: {lead: {tools: [x], delegates: [aide]}, aide: {tools: [x], delegates: [aide]}}", false)
	other, _ := s.start(t.Context(), enforce.SessionConfig{ID: "0", Agent: "zed", Role: "lead"})
	_ = s.call(other, "x", nil)
	lead, first := s.start(t.Context(), enforce.SessionConfig{ID: "1", Agent: "ada", Role: "lead", Task: "t"})
	aide, second := s.start(lead, enforce.SessionConfig{ID: "2", Agent: "bob", Role: "aide"})
	token, err := second.Handoff(aide, enforce.Handoff{Agent: "cy", Role: "aide", Task: "sub"})
	require.NoError(t, err)
	far, _ := s.start(t.Context(), enforce.SessionConfig{ID: "3", Agent: "cy", Token: token})
	_, err = first.Handoff(lead, enforce.Handoff{Agent: "dee", Role: "aide"})
	require.NoError(t, err)
	_, _, err = s.Start(aide, enforce.SessionConfig{ID: "4", Agent: "eve", Role: "lead"})
	require.Error(t, err)
	for _, tool := range []string{"x", "x", "y"} {
		_ = s.call(far, tool, nil)
	}
	_ = s.call(lead, "x", nil)

	trees, err := evidence.Handoffs(t.Context(), s.storage, audit.Query{Task: "t"})
	require.NoError(t, err)
	assert.Equal(t, "ada/1(1 allow)[bob/2()[cy/3(2 allow, 1 deny)[] eve/4guard:scope:()[]] dee/()[]]", sketch(trees))
	trees, err = evidence.Handoffs(t.Context(), s.storage, audit.Query{})
	require.NoError(t, err)
	assert.Len(t, trees, 2)
}

func TestProof(t *testing.T) {
	s := open(t, "name: p", false)
	ctx, _ := s.start(t.Context(), enforce.SessionConfig{Agent: "é<\u2028"})
	refusal, key := s.call(ctx, "x", `{"pin": "hunter2"}`), s.key()
	proof, err := evidence.Prove(ctx, s.storage, strings.ToUpper(refusal.Entry.String()), nil)
	require.NoError(t, err)
	file, err := json.MarshalIndent(proof, "", " ")
	require.NoError(t, err)
	assert.NotContains(t, string(file), "hunter2")

	read, _, err := evidence.Parse(append([]byte("\ufeff"), bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n"))...))
	require.NoError(t, err)
	proven, err := read.Check(key + "\r\n")
	require.NoError(t, err)
	assert.Equal(t, refusal.Entry, proven.ID)
	assert.Equal(t, verdict.Deny, proven.Decision.Verdict)
	byIndex, err := evidence.Prove(ctx, s.storage, fmt.Sprint(proven.Index), nil)
	require.NoError(t, err)
	assert.Equal(t, proof, byIndex)

	_, _, err = evidence.Parse(bytes.Replace(file, []byte(`"entry":`), []byte(`"entry": "{}", "Entry":`), 1))
	require.ErrorIs(t, err, audit.ErrCorrupt)
	read.Entry = strings.Replace(read.Entry, "deny", "allow", 1)
	_, err = read.Check(key)
	require.ErrorIs(t, err, audit.ErrCorrupt)
	for _, name := range []string{"", "99", "-1", audit.ID{1}.String()} {
		_, err = evidence.Prove(ctx, s.storage, name, nil)
		require.Error(t, err, name)
	}
}

func TestTheLimitOfAFile(t *testing.T) {
	file := make([]byte, 256<<20+1)
	_, _, err := evidence.Parse(file)
	assert.ErrorContains(t, err, "over 256 MiB")
	_, _, err = evidence.Parse(file[1:])
	assert.ErrorContains(t, err, "no proof or safety case in JSON")
}

func TestBreachesPastTheListAreCounted(t *testing.T) {
	s := open(t, "name: p", false)
	for n := 1; n <= 1001; n++ {
		overdue := evidence.Acknowledgement{Decision: audit.ID{byte(n), byte(n >> 8)}, Enforcer: "arm"}
		_, err := s.Log().Event(&audit.Event{Kind: evidence.KindBinding, Body: overdue}, nil)
		require.NoError(t, err)
		if n >= 1000 {
			o, err := evidence.Acknowledgements(t.Context(), s.storage, audit.Query{})
			require.NoError(t, err)
			assert.EqualValues(t, n, o.Breached)
			assert.Len(t, o.Breaches, 1000)
		}
	}
}

const hazardous = `
name: plant
default: allow
hazards: {crush: "<script>alert(1)</script>", fire: It burns.}
rules:
  - {id: tested, when: tool == "x", verdict: deny, hazards: [crush]}
  - {id: also, when: tool == "x", verdict: deny}
  - {id: hidden, when: tool == "x", verdict: escalate}
tests:
  - {tool: x, want: deny}
`

func gaps(c *evidence.Case) (all []string) {
	for _, g := range c.Gaps {
		all = append(all, g.Kind+" "+g.Subject)
	}
	return all
}

func TestSafetyCase(t *testing.T) {
	s := open(t, hazardous, true)
	ctx, _ := s.start(t.Context(), enforce.SessionConfig{Agent: "<img src=x>\u202e"})
	_ = s.call(ctx, "x", nil)
	b, err := s.Bind(ctx, "y", nil, enforce.BindConfig{})
	require.NoError(t, err)
	_, err = s.Acknowledge(ctx, b.ID, enforce.Ack{Applied: verdict.Allow, Args: json.RawMessage(`{"more": 1}`)})
	require.NoError(t, err)

	c, bundle, err := s.SafetyCase(ctx, s.Policy(), audit.Query{})
	require.NoError(t, err)
	hash := s.Policy().ID().Hash[:12]
	assert.Equal(t, []string{"not-obeyed <img src=x>\u202e", "only-observed tested", "no-rule fire", "no-test hidden", "not-approved " + hash}, gaps(c))
	assert.Equal(t, evidence.Counts{Allow: 1, Deny: 1}, c.Decisions)
	var page, again bytes.Buffer
	require.NoError(t, c.WriteHTML(&page))
	for _, markup := range []string{"<script", "<img", "\u202e", "http://", "https://", "ZgotmplZ"} {
		assert.NotContains(t, page.String(), markup)
	}

	file, err := json.Marshal(bundle)
	require.NoError(t, err)
	check := func(file []byte) (*evidence.Case, error) {
		_, read, err := evidence.Parse(file)
		if err != nil {
			return nil, err
		}
		return read.Check(s.key())
	}
	checked, err := check(bytes.ReplaceAll(file, []byte(`"\u003c`), []byte(`"<`)))
	require.NoError(t, err)
	require.NoError(t, checked.WriteHTML(&again))
	assert.Equal(t, page.String(), again.String())
	for old, forged := range map[string]string{
		`"deny":1`: `"deny":0`, `"no-test"`: `"no-rule"`, `"gaps":`: `"Gaps":[],"gaps":`, `\"deny\"`: `\"allow\"`,
		`"made":`: `"rules":[{"observed":0,"latest":0}],"made":`, `"case":`: `"case":{"gaps":[]},"Case":`, `"seal":`: `"approved":true,"seal":`,
		`"entry":`: `"entry":"{}","entry":`, `"stilegate-proof/1"`: `"other"`,
	} {
		require.Contains(t, string(file), old)
		_, err = check(bytes.Replace(file, []byte(old), []byte(forged), 1))
		require.ErrorIs(t, err, audit.ErrCorrupt, old)
	}
	bundle.Entries = bundle.Entries[1:]
	_, err = bundle.Check(s.key())
	require.ErrorIs(t, err, audit.ErrCorrupt)

	c, _, err = s.SafetyCase(ctx, s.Policy(), audit.Query{Since: time.Now()})
	require.NoError(t, err)
	assert.Equal(t, []string{"no-rule fire", "no-test hidden", "not-in-force " + hash, "not-approved " + hash}, gaps(c))
	require.NoError(t, c.WriteHTML(&page))
}

func FuzzParse(f *testing.F) {
	f.Add(`{"format": "stilegate-proof/1", "entry": "{}", "inclusion": "c2sp.org/tlog-proof@v1\nindex 0\n\nx\n"}`)
	f.Add(`{"format": "stilegate-safety-case/1", "case": {}, "seal": {}, "entries": [{}]}`)
	_, key, err := note.GenerateKey(nil, "log")
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, file string) {
		proof, bundle, err := evidence.Parse([]byte(file))
		if proof != nil {
			_, err = proof.Check(key)
		} else if bundle != nil {
			_, err = bundle.Check(key)
		}
		require.Error(t, err)
	})
}
