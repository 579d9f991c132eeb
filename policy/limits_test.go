package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestLimitsFromBothSides(t *testing.T) {
	const head = "name: a\n"
	repeat := strings.Repeat
	for want, c := range map[string]struct {
		limit int
		body  func(n int) string
	}{
		"larger than 16 MiB": {16 << 20, func(n int) string { return repeat("#", n-len(head)) }},
		// The list of tests and the test are the first two.
		"more than 100 levels": {100, func(n int) string {
			return "tests: [{tool: t, result: " + repeat("[", n-2) + repeat("]", n-2) + "}]"
		}},
		"more than 64 MiB": {64, func(n int) string {
			body := "hazards:\n  h: &text " + repeat("x", 1<<20-32) + "\n"
			for i := range n {
				body += fmt.Sprintf("  h%d: *text\n", i)
			}
			return body
		}},
		"limit 100000":        {100_000, func(n int) string { return when(`tool == "` + repeat("a", n-10) + `"`) }},
		"limit exceeded: 250": {250, func(n int) string { return when(repeat("(", n) + "true" + repeat(")", n)) }},
		"at most 256 bytes":   {256, func(n int) string { return "version: " + repeat("v", n) }},
		"from 1 to 255":       {255, func(n int) string { return fmt.Sprintf("roles: {a: {depth: %d}}", n) }},
		"from 1 to 1000":      {1000, func(n int) string { return fmt.Sprintf("guards: {loop: {repeats: %d}}", n) }},
		"from 1 to 100": {100, func(n int) string {
			return fmt.Sprintf("rules: [{id: r, verdict: escalate, approvers: {count: %d}}]", n)
		}},
		"19 decimal places": {19, func(n int) string { return "budgets: [{id: b, per: task, cap: 0." + repeat("1", n) + "}]" }},
		"from 0 to 1e18":    {1e18, func(n int) string { return fmt.Sprintf("budgets: [{id: b, per: task, cap: %d}]", n) }},
	} {
		_, err := policy.Compile([]byte(head + c.body(c.limit)))
		assert.NoError(t, err, want)
		_, err = policy.Compile([]byte(head + c.body(c.limit+1)))
		assert.ErrorContains(t, err, want, want)
	}
}

func TestAliasesCannotMultiplyWithoutEnd(t *testing.T) {
	bomb := "name: a\ntests:\n- tool: t\n  args:\n    a0: &a0 [x, x]\n"
	for i := range 30 {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := policy.Compile([]byte(bomb))
	require.ErrorContains(t, err, "aliases expand")
	_, err = policy.Compile([]byte("name: a\nrules: &r [*r]"))
	assert.ErrorContains(t, err, "refers to itself")
}

func TestAConditionMayTakeFiftyMillionSteps(t *testing.T) {
	const condition = `args.words.exists(w, args.text.contains(w))`
	p := compile(t, "default: allow\ntools: {x: {irreversible: '"+condition+"'}}\n"+when(condition))
	text := strings.Repeat("a", 800_000) // a search of it takes 100,000 steps
	for searches, within := range map[int]bool{499: true, 501: false} {
		a := &verdict.Action{Tool: "x", Args: map[string]any{"text": text, "words": slices.Repeat([]any{"b"}, searches)}}
		d := p.Eval(a)
		assert.Equal(t, within, d.Verdict == verdict.Allow, searches)
		assert.Equal(t, !within, strings.Contains(d.Reason, "exceeds the cost limit"), searches)
		assert.Equal(t, !within, p.Tool("x").Irreversible(a), searches)
	}
}

func TestTheFirstThousandProblemsAreReported(t *testing.T) {
	for made, reported := range map[int]int{1000: 1000, 1001: 1000} {
		_, err := policy.Compile([]byte("name: a\nrules:\n" + strings.Repeat("- {verdict: deny}\n", made)))
		var problems policy.Problems
		require.ErrorAs(t, err, &problems)
		require.Len(t, problems, reported)
		assert.Equal(t, 1002, problems[999].Line)
	}
}
