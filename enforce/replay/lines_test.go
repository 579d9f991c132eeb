package replay_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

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

func TestTheLongestLineIsAnsweredAndALongerOneDenied(t *testing.T) {
	e := open(t, inMemory(t, "{name: all, default: allow}")).Evaluator()
	const call = `{"tool": "a"}`
	longest := call + strings.Repeat(" ", replay.MaxLine-len(call))
	var problems []string
	in := io.MultiReader(strings.NewReader(longest), strings.NewReader("\r\n "), strings.NewReader(longest), strings.NewReader("\n"+call))
	sum, err := replay.Lines(t.Context(), e, in, io.Discard, func(line int, problem error) {
		problems = append(problems, fmt.Sprint(line, " ", problem))
	})
	require.NoError(t, err)
	assert.Equal(t, replay.Summary{Lines: 3, Errors: 1}, sum)
	assert.Equal(t, []string{"2 the line is no call: it is longer than 64 MiB"}, problems)
}

func TestAFailingInputEndsTheRunWithItsAnswersWritten(t *testing.T) {
	e := open(t, inMemory(t, "name: none")).Evaluator()
	input := func() io.Reader {
		return io.MultiReader(strings.NewReader(`{"tool": "a"}`+"\n"+`{"tool": "cut`), iotest.ErrReader(io.ErrClosedPipe))
	}
	var out strings.Builder
	_, err := replay.Lines(t.Context(), e, input(), &out, nil)
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Equal(t, 1, strings.Count(out.String(), "\n"))

	var errs []error
	for _, err := range replay.Calls(input()) {
		errs = append(errs, err)
	}
	assert.Equal(t, []error{nil, io.ErrClosedPipe}, errs)
}
