package enforce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce/internal/line"
	"github.com/stilegate/stilegate/policy"
)

// SafetyCase runs a policy's tests, sets it against the gate's log, and seals
// the case in that log. p is usually [Gate.Policy]. Of q it uses only Since,
// Until and Progress.
func (g *Gate) SafetyCase(ctx context.Context, p *policy.Policy, q audit.Query) (_ *evidence.Case, _ *evidence.Bundle, err error) {
	tests, err := traceTests(ctx, p, g.config.Root)
	if err == nil {
		err = g.log.Flush(ctx)
	}
	if err != nil {
		return nil, nil, err
	}
	storage := g.config.location().LogStorage()
	if g.config.Log == nil {
		defer func() { err = errors.Join(err, storage.Close()) }()
	}
	c, err := evidence.Build(ctx, storage, p, tests, q)
	if err != nil {
		return nil, nil, err
	}
	bundle, err := c.Seal(ctx, storage, g.log.Log)
	return c, bundle, err
}

// traceTests says which rules each of the policy's tests puts to the test.
func traceTests(ctx context.Context, p *policy.Policy, root string) (tests []evidence.Test, err error) {
	e, err := DryRun(ctx, Config{Policy: p, Root: root})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	e.Explain = true
	for _, test := range p.Tests() {
		answer, err := e.Eval(ctx, test.JSON)
		if err != nil {
			return nil, fmt.Errorf("the test at line %d cannot run: %w", test.Line, err)
		}
		l, _ := line.Parse(test.JSON) // Eval has parsed it
		if l.Want == nil {
			continue
		}
		var about struct{ Name string }
		_ = json.Unmarshal(test.JSON, &about) // a name that is no text is left out
		t := evidence.Test{Line: test.Line, Name: about.Name, Tool: l.Tool, Want: *l.Want, Got: answer.Verdict, Rules: []string{answer.Rule}}
		for _, found := range answer.Rules {
			if found.Verdict == answer.Verdict && found.Error == "" && !slices.Contains(t.Rules, found.Rule) {
				t.Rules = append(t.Rules, found.Rule)
			}
		}
		tests = append(tests, t)
	}
	return tests, nil
}
