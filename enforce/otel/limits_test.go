package otel

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNamesAtTheirLimitsAndPastThem(t *testing.T) {
	for runs, most := range map[bool]int{true: 500, false: 250} {
		tracer := &tracer{tools: map[string]bool{}}
		for n := range most {
			require.Equal(t, strconv.Itoa(n), tracer.series(strconv.Itoa(n), runs))
		}
		assert.Equal(t, "_OTHER", tracer.series("one more", runs))
		assert.Equal(t, "0", tracer.series("0", runs))
	}
	longest := strings.Repeat("a", 128)
	assert.Equal(t, longest, clip(longest))
	assert.Equal(t, longest, clip(longest+"a"))
}
