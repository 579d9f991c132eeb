package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/gatetest"
	"github.com/stilegate/stilegate/enforce/replay"
)

var compile, open = gatetest.Compile, gatetest.Open

func inMemory(t testing.TB, src string) enforce.Config {
	config := gatetest.InMemory(t, src)
	config.Root = t.TempDir()
	return config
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

func idle(context.Context, json.RawMessage) ([]byte, error) { return nil, nil }
