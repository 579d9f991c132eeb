package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func compile(t testing.TB, src string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	return p
}

func inMemory(t testing.TB, src string) enforce.Config {
	s := store.NewMemory()
	t.Cleanup(func() { s.Close() })
	return enforce.Config{
		Policy: compile(t, src), Store: s, Log: audit.Memory(), Secret: make([]byte, 32), Root: t.TempDir(),
	}
}

func open(t testing.TB, config enforce.Config) *enforce.Gate {
	t.Helper()
	gate, err := enforce.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	return gate
}

// record returns the state that lines for an evaluator leave under a policy.
func record(t testing.TB, src string, lines ...string) enforce.Config {
	t.Helper()
	config := inMemory(t, src)
	gate := open(t, config)
	e := gate.Evaluator()
	for _, line := range lines {
		_, err := e.Eval(t.Context(), []byte(line))
		require.NoError(t, err, line)
	}
	require.NoError(t, e.Close())
	require.NoError(t, gate.Close())
	return config
}

func under(t testing.TB, state enforce.Config, src string) *replay.Report {
	t.Helper()
	report, err := replay.Log(t.Context(), replay.Config{Config: enforce.Config{Policy: compile(t, src), Log: state.Log, Secret: state.Secret}})
	require.NoError(t, err)
	return report
}

// brief lists what changed, and what could not be judged.
func brief(r *replay.Report) (lines []string) {
	for _, g := range r.Groups {
		var calls []int64
		for _, c := range g.Changes {
			calls = append(calls, c.Call)
		}
		lines = append(lines, fmt.Sprint(g.Rule, ": ", g.From, " to ", g.To, " ", calls))
	}
	for _, s := range r.Skipped {
		lines = append(lines, fmt.Sprint(s.Count, ": ", s.Why))
	}
	return lines
}

func returning(result string) func(context.Context, json.RawMessage) ([]byte, error) {
	return func(context.Context, json.RawMessage) ([]byte, error) { return []byte(result), nil }
}
