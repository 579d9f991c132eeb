package main

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A rule denies a role's calls of a tool under a path prefix and above an amount.
type rule struct {
	tool, role, prefix string
	limit              int
}

// A workload is rules, ten to a tool, and varied calls. About a third are denied.
type workload struct {
	rules   []rule
	actions []verdict.Action
}

const (
	variety = 4096 // calls in a workload: too many for a branch predictor to learn
	roles   = 4
)

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func roleName(i int) string { return fmt.Sprint("role_", i) }

func newWorkload(size int) *workload {
	r, w := seeded(), new(workload)
	tool := func(i int) string { return fmt.Sprint("tool_", i/10) }
	folder := func() string { return fmt.Sprintf("/data/team%d/", r.IntN(3)) }
	for i := range size {
		w.rules = append(w.rules, rule{tool(i), roleName(r.IntN(roles)), folder(), r.IntN(1000)})
	}
	for range variety {
		w.actions = append(w.actions, verdict.Action{
			Tool: tool(r.IntN(size)), Agent: verdict.Agent{Role: roleName(r.IntN(roles))},
			Args: map[string]any{"path": fmt.Sprint(folder(), "report-", r.IntN(1000), ".txt"), "amount": int64(r.IntN(1000))},
		})
	}
	return w
}

func (r rule) condition() string {
	return fmt.Sprintf("tool == %q && agent.role == %q && args.path.startsWith(%q) && args.amount > %d", r.tool, r.role, r.prefix, r.limit)
}

// source returns the rules as a policy, followed by more of its keys.
func (w *workload) source(more string) string {
	conditions := make([]string, len(w.rules))
	for i, r := range w.rules {
		conditions[i] = r.condition()
	}
	return denying(conditions) + more
}

// denying returns a policy that allows all but what meets a condition.
func denying(conditions []string) string {
	var src strings.Builder
	src.WriteString("name: bench\ndefault: allow\nrules:\n")
	for i, when := range conditions {
		fmt.Fprintf(&src, "  - id: rule-%d\n    when: %q\n    verdict: deny\n", i, when)
	}
	return src.String()
}

func compile(src string) *policy.Policy { return must(policy.Compile([]byte(src))) }

// An engine says whether it denies one of a workload's calls. Its input is made
// beforehand, in its own form.
type engine struct {
	name   string
	denies func(call int) bool
}

func stilegate(p *policy.Policy, actions []verdict.Action) engine {
	return engine{"Stilegate", func(i int) bool { return p.Eval(&actions[i]).Verdict == verdict.Deny }}
}

// agree checks that the engines give the same verdicts on n calls, and not
// always the same one.
func agree(n int, engines ...engine) {
	denied := 0
	for i := range n {
		want := engines[0].denies(i)
		for _, e := range engines[1:] {
			expect(fmt.Sprintf("whether %s denies call %d", e.name, i), e.denies(i), want)
		}
		if want {
			denied++
		}
	}
	expect("whether some calls are denied and some are not", 0 < denied && denied < n, true)
}

// over returns the engine as a contender that goes round n calls.
func (e engine) over(n int) contender {
	i := 0
	return each(e.name, func(int) {
		if e.denies(i); i+1 < n {
			i++
		} else {
			i = 0
		}
	})
}
