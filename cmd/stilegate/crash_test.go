package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestKilledAtRandomPoints holds whatever a killed gate has answered against
// what the next one knows.
func TestKilledAtRandomPoints(t *testing.T) {
	const kills, limit, cost = 200, 3000, 7
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stilegate.yaml"), fmt.Appendf(nil, `
name: crash
default: allow
sources: [{label: vault, when: tool == "read"}]
inside: {tools: [read, pay]}
budgets: [{id: spend, when: tool == "pay", amount: args.amount, cap: %d, per: fleet}]`, limit), 0o600))
	secret := func(n int) string { return fmt.Sprintf("The combination of safe number %d is kept under the mat", n) }

	random := rand.New(rand.NewPCG(1, 2))
	var answered, paid, labelled int
	var roundTook time.Duration
	for kill := range kills {
		gate := startEval(t, dir)
		began := time.Now()
		// The first round measures how long start-up and a few calls take here.
		// The others are killed anywhere in twice that time.
		if kill > 0 {
			time.AfterFunc(time.Duration(random.Int64N(2*int64(roundTook))), func() { _ = gate.Process.Kill() })
		}
		for n := 0; kill > 0 || n < 9; n++ {
			line := fmt.Sprintf(`{"session":"s%d","tool":"post","args":{"text":%q}}`, labelled, secret(labelled))
			switch n % 3 {
			case 1:
				line = fmt.Sprintf(`{"tool":"pay","args":{"amount":%d}}`, cost)
			case 2:
				line = fmt.Sprintf(`{"session":"s%d","tool":"read","args":{},"result":%q}`, labelled+1, secret(labelled+1))
			}
			text, err := gate.ask(line)
			if err != nil {
				break
			}
			var answer struct{ Verdict, Rule string }
			require.NoError(t, json.Unmarshal([]byte(text), &answer))
			answered++
			switch {
			case n%3 == 0 && labelled > 0:
				require.Equal(t, "guard:leak", answer.Rule, "a label was lost in round %d", kill)
			case n%3 == 1 && answer.Verdict == "allow":
				paid += cost
			case n%3 == 2:
				require.Equal(t, "allow", answer.Verdict)
				labelled++
			}
		}
		if kill == 0 {
			roundTook = time.Since(began)
			require.NoError(t, gate.Process.Kill())
		}
		require.Error(t, gate.Wait())
	}

	var usage []struct{ Left json.Number }
	require.NoError(t, json.Unmarshal([]byte(run(t, dir, "budget", "--state", "state", "--json")), &usage))
	left, err := usage[0].Left.Float64()
	require.NoError(t, err)
	assert.LessOrEqual(t, float64(paid)+left, float64(limit), "an overspend")
	assert.Positive(t, paid)
	assert.Positive(t, labelled)

	run(t, dir, "audit", "verify", "--state", "state")
	logged := strings.Count(run(t, dir, "audit", "show", "--state", "state", "--kind", "decision", "--json"), "\n")
	assert.GreaterOrEqual(t, logged, answered, "an answer without its record")
	t.Logf("%d answers, %d labels, %d of %d paid, %v left", answered, labelled, paid, limit, left)
}
