package enforce_test

import (
	"fmt"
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

func TestAnApproverSeesTheLastSixCalls(t *testing.T) {
	for calls, oldest := range map[int]string{6: `{"n":0}`, 7: `{"n":1}`} {
		d := newDesk(t, payments)
		for n := range calls {
			d.runs("look", fmt.Sprintf(`{"n":%d}`, n), "")
		}
		d.heldPayment()
		recent := d.pending()[0].Recent
		require.Len(t, recent, 6)
		assert.Equal(t, oldest, recent[0].Args)
	}
}

func TestAListHoldsArgumentsOfUpTo4KiB(t *testing.T) {
	for size, listed := range map[int]int{4096: 4096, 4097: 0} {
		d := newDesk(t, payments)
		d.held("pay", `{"amount":1,"a":"`+strings.Repeat("x", size-len(`{"amount":1,"a":""}`))+`"}`, "guard:irreversible")
		assert.Len(t, d.pending()[0].Args, listed)
	}
}

func TestAnAlertIsRaisedOnceSpendingPassesFourFifths(t *testing.T) {
	for tokens, alerts := range map[int]int{799: 0, 801: 1} {
		d := newDesk(t, alarming)
		require.NoError(t, d.session.Report(d.ctx, "tokens", tokens))
		assert.Equal(t, alerts, d.alerted("budget"))
	}
}
