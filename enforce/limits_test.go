package enforce_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
)

func TestFactsFromBothSidesOfTheirLimits(t *testing.T) {
	d := newDesk(t, allowAll)
	nested := func(levels int) map[string]any {
		facts := map[string]any{}
		for range levels - 1 {
			facts = map[string]any{"a": facts}
		}
		return facts
	}
	long := func(size int) map[string]any { return map[string]any{"a": strings.Repeat("x", size-len(`{"a":""}`))} }
	for _, facts := range []map[string]any{nested(200), long(16 << 20)} {
		d.at(t.Context(), d.Gate, enforce.SessionConfig{Facts: facts}).runs("read", "", "")
	}
	for limit, facts := range map[string]map[string]any{"200": nested(201), "16 MiB": long(16<<20 + 1)} {
		_, _, err := d.Start(t.Context(), enforce.SessionConfig{Facts: facts})
		assert.ErrorContains(t, err, limit)
	}
}

func TestAReportIsDueWithinAWeek(t *testing.T) {
	d := newDesk(t, allowAll)
	const week = 7 * 24 * time.Hour
	_, err := d.Bind(d.ctx, "move", "", enforce.BindConfig{Within: week})
	require.NoError(t, err)
	_, err = d.Bind(d.ctx, "move", "", enforce.BindConfig{Within: week + 1})
	assert.ErrorContains(t, err, "at most 7 days")
}
