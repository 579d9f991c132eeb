package policy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func randomCondition(r *rand.Rand, depth int) string {
	atoms := []string{
		`tool == "ab"`, `"b" != tool`, `tool in ["b", "ba"]`, `tool.startsWith("a")`, `tool.matches("b$")`, `tool > "b"`,
		`agent.role == "r"`, `agent.level >= 1`, `1 > agent.level`, `args.n > 1`, `args.n <= 1`, `args.n == 2`, `args.on`, `has(args.on)`,
		`args.n in session.seen.t`, `session.seen.t[args.n]`, `size(session.seen.t) > 1`, `["ab"].exists(tool, tool == "ab")`, `true`, `false`,
	}
	if depth == 0 || r.IntN(5) == 0 {
		return atoms[r.IntN(len(atoms))]
	}
	form := []string{"(_ && _)", "(_ && _)", "(_ || _)", "!(_)", "(_ ? _ : _)", "((_) == (_))"}[r.IntN(6)]
	for strings.Contains(form, "_") {
		form = strings.Replace(form, "_", randomCondition(r, depth-1), 1)
	}
	return form
}

// What is left out of a plan, and what a warning calls impossible, must be what
// running the condition also rules out.
func TestOutlinesAgreeWithRunning(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		when := randomCondition(r, 3)
		p := compile(t, fmt.Sprintf("remember: [{name: t, key: result}]\nsources: [{label: l, when: '%s'}]\nrules: [{id: r, verdict: deny, when: '%[1]s'}]", when))
		never := slices.ContainsFunc(p.Warnings(), func(w policy.Problem) bool { return strings.Contains(w.Message, "never match") })
		for range 20 {
			a := &verdict.Action{
				Tool:    []string{"ab", "b", "ba", "ac", "cb", "c"}[r.IntN(6)],
				Agent:   verdict.Agent{Role: []string{"r", "s"}[r.IntN(2)], Level: r.IntN(2)},
				Args:    []map[string]any{{}, {"n": 1, "on": true}, {"n": 2.0, "on": false}, {"n": "1"}}[r.IntN(4)],
				Session: verdict.Session{Seen: map[string]any{"t": map[string]any{"1": true, "3": false}}},
			}
			tool, ran := p.Tool(a.Tool), p.Explain(a)
			require.Len(t, tool.Labels(a, nil), len(ran.Rules), "%s on %+v", when, a)
			if len(ran.Rules) > 0 {
				require.NotEmpty(t, p.RulesFor(a.Agent), when)
				require.False(t, never && ran.Rules[0].Error == "", when)
			}
			a.Session.Seen = tool.SeenBy(a)
			require.Equal(t, ran, p.Explain(a), "%s on %+v", when, a)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	p := desk(t)
	var users sync.WaitGroup
	for range 8 {
		users.Go(func() {
			for i := range 100 {
				assert.True(t, p.Tool(fmt.Sprint("local_", i)).Inside())
				assert.Error(t, p.Tool("refund").Check(&verdict.Action{Args: nil}))
				assert.Equal(t, verdict.Deny, p.Eval(&verdict.Action{Tool: "refund"}).Verdict)
			}
		})
	}
	users.Wait()
}
