package replay_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/replay"
)

func TestLinesStopWhenTheContextEnds(t *testing.T) {
	e := open(t, inMemory(t, "name: none")).Evaluator()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out strings.Builder
	calls := strings.Repeat(`{"tool": "a", "want": "allow"}`+"\n", 10)
	sum, err := replay.Lines(ctx, e, strings.NewReader(calls), &out, func(int, error) { cancel() })
	require.EqualError(t, err, "stopped before line 2: context canceled")
	assert.Equal(t, replay.Summary{Lines: 1, Mismatches: 1}, sum)
	assert.Equal(t, 1, strings.Count(out.String(), "\n"))
}
