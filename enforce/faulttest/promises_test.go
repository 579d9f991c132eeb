package faulttest

import (
	"encoding/json"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/verdict"
)

// A history is a log that has verified.
type history struct {
	decisions map[audit.ID]*audit.Entry
	outcomes  map[audit.ID]audit.Status
	approvals map[string]int64 // the first index, by held call
}

func (d *desk) history() history {
	t := d.t
	storage, secret, err := d.config.Audit()
	require.NoError(t, err)
	_, err = audit.Verify(t.Context(), storage, audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	h := history{map[audit.ID]*audit.Entry{}, map[audit.ID]audit.Status{}, map[string]int64{}}
	for e, err := range audit.Read(t.Context(), storage, audit.Query{Secret: secret, Unmasked: true}) {
		require.NoError(t, err)
		switch e.Kind {
		case audit.KindDecision:
			h.decisions[e.ID] = e
		case audit.KindOutcome:
			h.outcomes[e.ID] = e.Outcome.Status
		case "approval":
			var body struct{ Held string }
			require.NoError(t, json.Unmarshal(e.Event.Body.(json.RawMessage), &body))
			if h.approvals[body.Held] == 0 {
				h.approvals[body.Held] = e.Index
			}
		}
	}
	return h
}

// audit opens the state again without faults, and holds it against what really happened.
func (d *desk) audit() {
	d.breaker = nil
	require.NoError(d.t, d.open())
	defer func() { assert.NoError(d.t, d.gate.Close()) }()
	usage, err := d.gate.Usage(d.t.Context()) // first, since another process may go on refunding
	require.NoError(d.t, err)
	h := d.history()
	d.checkRecords(h)
	d.checkApprovals(h)
	d.checkSpending(h, usage)
	if d.frozenAfter {
		frozen, err := d.gate.Frozen(d.t.Context())
		require.NoError(d.t, err)
		assert.NotEmpty(d.t, frozen, "a freeze is lost")
	}
	require.NoError(d.t, d.lift())
	d.checkMemories()
}

// mayLose reports whether a is in the one second that a buffered log can lose when it fails.
func (d *desk) mayLose(a act) bool {
	return d.config.Buffered && a.At.Sub(d.logFailed).Abs() <= time.Second
}

func (d *desk) checkRecords(h history) {
	t := d.t
	for _, a := range d.acts {
		e := h.decisions[a.Entry]
		if e == nil && d.mayLose(a) {
			continue
		}
		require.NotNil(t, e, "%s ran without a record", a.Tool)
		assert.Less(t, e.Index, a.Durable, "%s ran before its record was synced", a.Tool)
		assert.True(t, e.Decision.Verdict.Runs())
		assert.Equal(t, a.Tool, e.Decision.Tool)
		require.NotNil(t, e.Content)
		assert.Equal(t, a.Judged, string(e.Content.Args))
		if !a.Fails {
			assert.NotEqual(t, audit.NoEffect, h.outcomes[a.Entry], "%s had an effect", a.Tool)
		}
	}
}

func (d *desk) checkApprovals(h history) {
	t, wires, used := d.t, 0, map[string]bool{}
	for _, a := range d.acts {
		if a.Tool != "wire" {
			continue
		}
		wires++
		if e := h.decisions[a.Entry]; e != nil {
			id := e.Decision.Held
			require.Contains(t, h.approvals, id, "a wire ran without a logged approval")
			assert.Less(t, h.approvals[id], e.Index)
			assert.False(t, used[id], "an approval was used twice")
			used[id] = true
		}
	}
	assert.LessOrEqual(t, wires, len(d.approved), "more wires than approvals")
}

// checkSpending relies on each budget having its tool's name, and one counter.
func (d *desk) checkSpending(h history, usage []budget.Usage) {
	spent, owed, counted := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, a := range d.acts {
		if !a.Fails {
			spent[a.Tool] += float64(a.Amount)
		}
		if refunded := h.outcomes[a.Entry] == audit.NoEffect || a.Fails && d.mayLose(a); !refunded { // a refund needs its entry
			owed[a.Tool] += float64(a.Amount)
		}
	}
	for _, u := range usage {
		counted[u.Budget] += u.Used.Add(u.Leased).InexactFloat64()
	}
	for _, b := range d.config.Policy.Budgets() {
		assert.LessOrEqual(d.t, spent[b.ID], b.Cap.InexactFloat64(), "%s is overspent", b.ID)
		assert.GreaterOrEqual(d.t, counted[b.ID], owed[b.ID], "spending on %s is lost", b.ID)
	}
}

func (d *desk) checkMemories() {
	t := d.t
	for s := range d.shown {
		ctx, session, err := d.gate.Start(t.Context(), who(s.Session))
		require.NoError(t, err)
		if s.Tool == "get_order" {
			got := d.gate.Check(ctx, "refund", call{Order: "A1", Amount: 1})
			assert.NotEqual(t, "own-orders", got.Rule, "%s has forgotten the order", s.Session)
		} else {
			assert.Contains(t, session.Labels(), s.Tool, "of %s", s.Session)
			got := d.gate.Check(ctx, "send_email", call{Text: contents[s.Tool]})
			assert.Equal(t, verdict.GuardLeak, got.Rule, "%s can send what it has from %s", s.Session, s.Tool)
		}
		require.NoError(t, session.Close())
	}
}

// recovers checks the state after a fault, and that a whole shift then works on it.
func (d *desk) recovers() {
	d.audit()
	before := len(d.acts)
	require.NoError(d.t, d.work(nil))
	assert.Greater(d.t, len(d.acts), before+8)
	d.audit()
}
