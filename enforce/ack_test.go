package enforce_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const controlled = allowAll + `
rules:
  - {id: slow, when: tool == "move", verdict: conditional, conditions: {set: {speed: 1}}}
  - {id: never, when: tool == "jump", verdict: deny}
  - {id: stop, when: tool == "ram", verdict: freeze, freezes: fleet}
sources:
  - {label: map, when: tool == "scan"}
  - {label: faces, when: tool == "film" && result == "people"}
inside: {tools: ["*"]}
budgets:
  - {id: lifts, when: tool == "lift", cap: 1, per: fleet}
  - {id: watts, when: tool == "film", unit: watts, cap: 10, per: fleet}
`

func (d *desk) bind(tool, args string, within time.Duration) *enforce.Binding {
	d.t.Helper()
	b, err := d.Bind(d.ctx, tool, args, enforce.BindConfig{Enforcer: "plc", Within: within})
	require.NoError(d.t, err)
	return b
}

func (d *desk) as(agent string) context.Context {
	ctx, _ := start(d.t, d.Gate, enforce.SessionConfig{Agent: agent})
	return ctx
}

func (d *desk) acknowledge(b *enforce.Binding, ack enforce.Ack) (problem string) {
	d.t.Helper()
	a, err := d.Acknowledge(d.as("plc"), b.ID, ack)
	require.NoError(d.t, err)
	return a.Problem
}

func (d *desk) obedience() *evidence.Obedience {
	require.NoError(d.t, d.Log().Flush(d.ctx))
	o, err := evidence.Acknowledgements(d.ctx, d.config.Log, audit.Query{})
	require.NoError(d.t, err)
	return o
}

func (d *desk) alerted(kind string) (n int) {
	for _, a := range d.alerts() {
		if string(a.Kind) == kind {
			n += a.Count
		}
	}
	return n
}

func TestAcknowledgementIsHeldToTheVerdict(t *testing.T) {
	for _, c := range []struct {
		tool    string
		ack     enforce.Ack
		problem string
	}{
		{"look", enforce.Ack{Applied: verdict.Allow}, ""},
		{"look", enforce.Ack{Applied: verdict.Deny}, ""},
		{"move", enforce.Ack{Applied: verdict.Conditional, Args: json.RawMessage(`{"zone": "a", "speed": 1.0}`)}, ""},
		{"move", enforce.Ack{Applied: verdict.Conditional, Args: json.RawMessage(`{"zone": "a", "speed": 3}`)}, "it ran the call with other arguments than those judged"},
		{"move", enforce.Ack{Applied: verdict.Allow}, "the verdict was conditional, and it applied allow"},
		{"jump", enforce.Ack{Applied: verdict.Deny}, ""},
		{"jump", enforce.Ack{Applied: verdict.Allow}, "the verdict was deny, and it applied allow"},
		{"ram", enforce.Ack{Applied: verdict.Freeze}, ""},
		{"ram", enforce.Ack{Applied: verdict.Deny}, "the verdict was freeze, and it applied deny"},
	} {
		d := newDesk(t, controlled)
		b := d.bind(c.tool, `{"speed": 3, "zone": "a"}`, 0)
		assert.Equal(t, b.Verdict.Runs(), b.Args != nil)
		for range 2 {
			assert.Equal(t, c.problem, d.acknowledge(b, c.ack), c.tool)
		}
		want := evidence.Enforcer{Name: "plc", Bound: 1, Honoured: 1}
		if c.problem != "" {
			want.Honoured, want.Disobeyed = 0, 1
		}
		assert.Equal(t, []*evidence.Enforcer{&want}, d.obedience().Enforcers)
		assert.EqualValues(t, want.Disobeyed, d.alerted("not-obeyed"))
		assert.Len(t, d.entries(evidence.KindAcknowledgement), 1)
	}
}

func TestOnlyTheEnforcerAcknowledges(t *testing.T) {
	d := newDesk(t, controlled)
	b := d.bind("jump", "", 0)
	for _, ctx := range []context.Context{d.ctx, d.as("other")} {
		_, err := d.Acknowledge(ctx, b.ID, enforce.Ack{})
		require.ErrorIs(t, err, enforce.ErrNotBound)
	}
	_, err := d.Acknowledge(d.as("plc"), audit.ID{1}, enforce.Ack{})
	require.ErrorIs(t, err, enforce.ErrNotBound)
	_, err = d.Acknowledge(t.Context(), b.ID, enforce.Ack{})
	require.ErrorContains(t, err, "no session")
	assert.EqualValues(t, 1, d.obedience().Enforcers[0].Waiting)

	assert.Empty(t, d.acknowledge(b, enforce.Ack{Applied: verdict.Deny}))
	assert.NotEmpty(t, d.acknowledge(b, enforce.Ack{Applied: verdict.Allow}), "a correction counts")
	assert.Equal(t, evidence.Enforcer{Name: "plc", Bound: 1, Disobeyed: 1}, *d.obedience().Enforcers[0])
}

func TestAcknowledgementSettlesTheCall(t *testing.T) {
	d := newDesk(t, controlled)
	first := d.bind("lift", "", 0)
	assert.Equal(t, "budget:lifts", d.bind("lift", "", 0).Rule)
	d.acknowledge(first, enforce.Ack{Applied: verdict.Deny})
	assert.Equal(t, verdict.Allow, d.bind("lift", "", 0).Verdict)

	d.bind("scan", "", 0)
	assert.Equal(t, []string{"map"}, d.session.Labels(), "the agent may see the result before any report")
}

func TestAcknowledgementAfterARestart(t *testing.T) {
	d := newDesk(t, controlled)
	b := d.bind("film", "", 0)
	require.NoError(t, d.Close())
	d = openDesk(t, d.config)
	assert.Empty(t, d.acknowledge(b, enforce.Ack{Applied: verdict.Allow, Result: []byte("people"), Usage: map[string]any{"watts": 10}}))
	assert.Equal(t, []string{"faces"}, d.session.Labels())
	d.refuses("film", "", verdict.Deny, "budget:watts")
	outcomes := d.entries(audit.KindOutcome)
	require.Len(t, outcomes, 1)
	assert.Equal(t, b.ID, outcomes[0].ID)
}

func TestSilenceRaisesOneAlert(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := newDesk(t, controlled)
			b := d.bind("film", "", 300*time.Millisecond)
			d.acknowledge(d.bind("look", "", time.Hour), enforce.Ack{Applied: verdict.Allow})
			if restart {
				require.NoError(t, d.Close())
				time.Sleep(time.Until(b.Due) + time.Millisecond)
				o, err := evidence.Acknowledgements(t.Context(), d.config.Log, audit.Query{})
				require.NoError(t, err)
				assert.EqualValues(t, 1, o.Breached, "it is listed with no gate running")
				d = openDesk(t, d.config)
			}
			other := open(t, d.config)
			time.Sleep(time.Second)
			synctest.Wait()
			require.Equal(t, 1, d.alerted("not-acknowledged"))
			require.NoError(t, other.Close())
			o := d.obedience()
			require.Len(t, o.Breaches, 1)
			assert.Equal(t, b.ID, o.Breaches[0].Decision)
			assert.Equal(t, evidence.NoReport, o.Breaches[0].Problem)

			assert.Equal(t, evidence.TooLate, d.acknowledge(b, enforce.Ack{Applied: verdict.Allow, Result: []byte("people")}))
			assert.Equal(t, evidence.Enforcer{Name: "plc", Bound: 2, Honoured: 1, Overdue: 1}, *d.obedience().Enforcers[0])
			require.NoError(t, d.Store().Sync(d.ctx))
			d.Check(d.ctx, "look", nil)
			assert.Equal(t, []string{"faces"}, d.session.Labels())
			assert.Len(t, d.entries(evidence.KindOverdue), 1)
			assert.Len(t, d.entries(audit.KindOutcome), 2)
		})
	}
}

func TestNothingIsBoundWithoutTheStore(t *testing.T) {
	d, store, _ := shakyDesk(t, allowAll)
	store.readOnly.Store(true)
	_, err := d.Bind(d.ctx, "look", nil, enforce.BindConfig{})
	require.Error(t, err)
	store.readOnly.Store(false)
	assert.Empty(t, d.entries(evidence.KindBinding))
}

func TestBindingHidesALabelledToolName(t *testing.T) {
	const secret = "the_merger_closes_on_friday_and_nobody_may_know"
	d := newDesk(t, allowAll+`sources: [{label: private, when: tool == "read"}]`)
	d.runs("read", "", secret)
	assert.NotEmpty(t, d.acknowledge(d.bind(secret, "", time.Minute), enforce.Ack{Applied: verdict.Allow}))
	for _, kind := range []string{evidence.KindBinding, evidence.KindAcknowledgement} {
		entries := d.entries(kind)
		require.Len(t, entries, 1)
		assert.NotContains(t, string(entries[0].Raw), "merger")
	}
}
