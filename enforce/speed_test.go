package enforce_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/racetest"
)

const busyRules = allowAll + `
rules:
  - {id: ceiling, when: 'tool == "refund" && args.amount > 5000', verdict: deny}
inside: {tools: [refund]}
`

// busyDesk returns what makes the next of many different calls, through a gate on disk.
func busyDesk(t testing.TB, src string) (*desk, func()) {
	d := openDesk(t, enforce.Config{Policy: compile(t, src), Dir: t.TempDir(), Buffered: true})
	var args [1024]any
	for i := range args {
		args[i] = json.RawMessage(fmt.Sprintf(`{"order_id":"A-%d","amount":%d}`, i, 1000+i))
	}
	next, result := 0, []byte(`{"status":"done"}`)
	return d, func() {
		next++
		if _, err := d.Do(d.ctx, "refund", args[next%len(args)], func(context.Context, json.RawMessage) ([]byte, error) { return result, nil }); err != nil {
			t.Fatal(err)
		}
	}
}

// BenchmarkDo includes all background work, up to the last checkpoint.
func BenchmarkDo(b *testing.B) {
	d, refund := busyDesk(b, busyRules)
	b.ReportAllocs()
	b.ResetTimer()
	for range b.N {
		refund()
	}
	require.NoError(b, d.Close())
	b.StopTimer()
}

// The six are a copy of the arguments, their map (two), its two values, and the tool's context.
func TestDoAllocatesOnlyForArgumentsAndContexts(t *testing.T) {
	racetest.SkipAllocations(t)
	_, refund := busyDesk(t, busyRules)
	assert.LessOrEqual(t, testing.AllocsPerRun(2000, refund), 6.0)

	d, refund := busyDesk(t, busyRules+`
budgets:
  - {id: calls, cap: 1e15, per: session}
  - {id: spend, amount: args.amount, cap: 1e15, per: agent, window: 24h}
  - {id: fleet, cap: 1e15, per: fleet}`)
	require.NoError(t, d.session.Label(d.ctx, "customer-data", "Ada Byron, 12 St James's Square, ada@example.com"))
	assert.LessOrEqual(t, testing.AllocsPerRun(2000, refund), 6.0, "budgets and labels add none")
}
