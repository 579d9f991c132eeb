package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A PolicyReview is what the author of a policy should know before it goes live.
type PolicyReview struct {
	Policy verdict.PolicyID `json:"policy"`
	Rules  int              `json:"rules"`
	// Interpreted lists the rules that need cel-go's interpreter, which is slower than the tree.
	Interpreted []string `json:"interpreted,omitempty"`
	// External lists the tools that the policy names and that labelled content may not reach.
	External []string        `json:"external,omitempty"`
	Warnings policy.Problems `json:"warnings,omitempty"`
	Tests    int             `json:"tests"`
	Failures policy.Problems `json:"failures,omitempty"`
}

// Review describes config.Policy and runs its tests, in order, through a gate
// that starts empty and keeps nothing.
func Review(ctx context.Context, config Config) (*PolicyReview, error) {
	failures, err := runTests(ctx, config.Policy, config.Root)
	if err != nil {
		return nil, err
	}
	p := config.Policy
	r := &PolicyReview{Policy: p.ID(), Rules: len(p.Rules()), Warnings: p.Warnings(), Tests: len(p.Tests()), Failures: failures}
	for _, rule := range p.Rules() {
		if !rule.Fast {
			r.Interpreted = append(r.Interpreted, rule.ID)
		}
	}
	r.External = slices.DeleteFunc(slices.Clone(p.ToolNames()), func(name string) bool { return !judge.AlwaysExternal(p, name) })
	return r, nil
}

func runTests(ctx context.Context, p *policy.Policy, root string) (failures policy.Problems, err error) {
	e, err := DryRun(ctx, Config{Policy: p, Root: root})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	for _, test := range p.Tests() {
		answer, err := e.Eval(ctx, test.JSON)
		problem := policy.Problem{File: p.Path(), Line: test.Line, Column: 1}
		switch {
		case err != nil:
			problem.Message = "the test cannot run: " + err.Error()
		case answer.Want != nil:
			problem.Message = fmt.Sprintf("the test wants %s and gets %s (%s): %s", answer.Want, answer.Verdict, answer.Rule, answer.Reason)
		default:
			continue
		}
		failures = append(failures, problem)
	}
	return failures, nil
}

// proveFit keeps a policy whose tests fail from going live.
func proveFit(ctx context.Context, p *policy.Policy, root string) error {
	if p != nil && len(p.Tests()) == 0 {
		return nil
	}
	failures, err := runTests(ctx, p, root)
	if len(failures) > 0 {
		return fmt.Errorf("the policy does not go live, since its tests fail:\n%w", failures)
	}
	return err
}
