package enforce_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/verdict"
)

const alarming = allowAll + `
rules:
  - {id: wipe, when: tool == "wipe", verdict: deny, severity: high}
  - {id: nag, when: tool == "nag", verdict: deny}
  - {id: ask, when: tool == "ask", verdict: escalate}
  - {id: stop, when: tool == "stop", verdict: freeze}
budgets:
  - {id: money, when: tool == "pay", amount: args.amount, cap: 100, per: fleet}
  - {id: once, when: tool == "pay", key: string(args.amount), cap: 1, per: fleet}
  - {id: tokens, unit: tokens, cap: 1000, per: agent}
`

func (d *desk) alerts() []alert.Alert {
	all, err := d.Alerts().Recent(d.ctx, 100)
	require.NoError(d.t, err)
	return all
}

func summary(a alert.Alert) string { return fmt.Sprint(a.Kind, " ", a.Resource, " ", a.Rule) }

func TestAlertsPointAtTheLog(t *testing.T) {
	for _, buffered := range []bool{false, true} {
		config := inMemory(t, alarming)
		config.Buffered = buffered
		d := openDesk(t, config)
		const args = `{"note":"hunter2"}`
		d.runs("look", args, "")
		d.refuses("wipe", args, verdict.Deny, "wipe")
		for range 6 {
			d.refuses("nag", args, verdict.Deny, "nag")
		}
		id := d.held("ask", args, "ask")
		d.held("ask", args, "ask")
		for _, amount := range []string{"70", "10", "5"} {
			d.runs("pay", `{"amount":`+amount+`}`, "")
		}
		require.NoError(t, d.session.Report(d.ctx, "tokens", 900))
		d.refuses("stop", args, verdict.Freeze, "stop")
		require.NoError(t, d.Freeze(d.ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "clerk-1"}))

		alerts, log := d.alerts(), d.entries("")
		var got []string
		for _, a := range alerts {
			e := log[a.Index]
			got = append(got, summary(a)+" @"+e.Kind)
			assert.Equal(t, "clerk-1", a.Agent.ID)
			if e.Decision != nil {
				assert.Equal(t, a.Resource, e.Decision.Tool)
			}
		}
		require.Equal(t, []string{
			`freeze agent "clerk-1" guard:frozen @freeze`, "freeze stop stop @decision", "budget tokens budget:tokens @budget-near",
			"budget money budget:money @budget-near", "held ask ask @decision", "repeat nag nag @decision", "decision wipe wipe @decision",
		}, got)
		assert.Equal(t, id, alerts[4].Held)
		text, err := json.Marshal(alerts)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "hunter2")
	}
}

func TestAlertsOfAProcessWithoutSinksAreDelivered(t *testing.T) {
	config := enforce.Config{Policy: compile(t, allowAll), Dir: t.TempDir()}
	watchdog, err := enforce.Attach(t.Context(), config)
	require.NoError(t, err)
	require.NoError(t, watchdog.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerFleet, By: "lidar"}))
	require.NoError(t, watchdog.Close())

	got := make(chan alert.Alert, 1)
	config.Alerts = []alert.Sink{{Name: "pager", Send: func(_ context.Context, a alert.Alert) error { got <- a; return nil }}}
	open(t, config)
	assert.Contains(t, (<-got).Text, "lidar")
}

func TestAlertOfALostLog(t *testing.T) {
	d, _, log := shakyDesk(t, allowAll)
	log.failing.Store(true)
	d.refuses("look", "", verdict.Deny, "guard:fault")
	alerts := d.alerts()
	require.Len(t, alerts, 1)
	assert.Equal(t, "decision look guard:fault", summary(alerts[0]))
	assert.EqualValues(t, -1, alerts[0].Index)
}
