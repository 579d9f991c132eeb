// Package desktest holds what every framework's agent must do at the desk.
package desktest

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/examples/internal/desk"
	"github.com/stilegate/stilegate/policy"
)

const (
	denied = "model reads: refund denied (refund-ceiling): Refunds above 500 go through finance.\n"
	ending = `tool pays: 5
model reads: refunded 5 on A3
model says: That is all I can refund.
gate: 480 of 200000 tokens used; labels [receipt]
`
)

// Test runs the agent's shifts. They share the transcript, so none runs in parallel.
func Test(t *testing.T, agent desk.Agent) {
	t.Run("an approved call runs once", func(t *testing.T) {
		transcript, err := run(t, desk.Shift{}, agent)
		require.NoError(t, err)
		assert.Equal(t, denied+`person approves: large-refund
tool pays: 250
model reads: refunded 250 on A2
`+ending, transcript)
	})
	t.Run("the model reads a rejection", func(t *testing.T) {
		transcript, err := run(t, desk.Shift{Rejects: true}, agent)
		require.NoError(t, err)
		assert.Equal(t, denied+`person rejects: large-refund
model reads: refund denied (large-refund): Rejected by owner. It was paid last week.
`+ending, transcript)
	})
	t.Run("a spent budget stops the agent", func(t *testing.T) {
		transcript, err := run(t, desk.Shift{Tokens: 250}, agent)
		var refusal *enforce.Refusal
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, "budget:tokens", refusal.Rule)
		assert.NotContains(t, transcript, "model reads: refunded")
	})
}

func run(t *testing.T, shift desk.Shift, agent desk.Agent) (string, error) {
	transcript := Record(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := shift.Run(ctx, agent)
	return strings.ReplaceAll(transcript.String(), `"`, ""), err // some frameworks send text as JSON
}

// Record keeps the desk's transcript until the test ends.
func Record(t *testing.T) *strings.Builder {
	transcript := new(strings.Builder)
	desk.Transcript.SetOutput(transcript)
	t.Cleanup(func() { desk.Transcript.SetOutput(os.Stdout) })
	return transcript
}

// Open returns a session on a gate that allows whatever rules do not stop.
func Open(t *testing.T, rules string) (context.Context, *enforce.Gate) {
	pol, err := policy.Compile([]byte("name: test\ndefault: allow\n" + rules))
	require.NoError(t, err)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: pol, Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	ctx, _, err := gate.Start(t.Context(), enforce.SessionConfig{Agent: "support-1"})
	require.NoError(t, err)
	return ctx, gate
}
