package replay_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/replay"
)

func TestAChangeShowsArgumentsOfUpTo64KiB(t *testing.T) {
	for size, shown := range map[int]bool{64 << 10: true, 64<<10 + 1: false} {
		config := replay.Config{Config: record(t, allowAll, `{"tool": "x", "args": {"a":"`+strings.Repeat("x", size-len(`{"a":""}`))+`"}}`)}
		config.Policy = compile(t, "name: none")
		report, err := replay.Log(t.Context(), config)
		require.NoError(t, err)
		assert.Equal(t, shown, report.Groups[0].Changes[0].Args != nil)
	}
}
