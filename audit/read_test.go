package audit_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

func TestQueries(t *testing.T) {
	s := audit.Memory()
	l, later := open(t, s, audit.Options{}), noon.Add(time.Hour)
	r := decide(t, l, "a", nil)
	_, err := l.Decide(&audit.Decision{Time: later, Session: "b", Tool: "send", Rule: "r", Verdict: verdict.Deny}, nil)
	require.NoError(t, err)
	require.NoError(t, l.Outcome(&audit.Outcome{Time: later, Decision: r.ID}, nil))
	_, err = l.Event(&audit.Event{Kind: "grant", Time: noon, Session: "a"}, nil)
	require.NoError(t, err)
	for want, q := range map[string]audit.Query{
		"0123": {}, "23": {From: 2}, "023": {Session: "a"}, "02": {Agent: "support-1", Task: "task-7", Tool: "refund"},
		"1": {Verdict: "DENY", Rule: "r"}, "3": {Kind: "grant"}, "12": {Since: later}, "03": {Until: later},
		"2": {Session: "a", Since: later}, "": {Rule: "other"},
	} {
		got := ""
		for _, e := range entries(t, s, q) {
			got += fmt.Sprint(e.Index)
		}
		assert.Equal(t, want, got)
	}
	for e, err := range audit.Read(t.Context(), s, audit.Query{Verdict: "maybe"}) {
		assert.Nil(t, e)
		assert.ErrorContains(t, err, "no verdict")
	}
}

func TestReadMasksCredentials(t *testing.T) {
	s := audit.Memory()
	d := decision("a")
	d.Reason = "failed on Authorization: Basic hunter2"
	_, err := open(t, s, audit.Options{}).Decide(d, &audit.Content{Args: []byte(`{"headers":{"X-Api-Key":"hunter2"},"n":1}`)})
	require.NoError(t, err)
	e := entries(t, s, audit.Query{Secret: secret})[0]
	shown, err := json.Marshal(e)
	require.NoError(t, err)
	assert.NotContains(t, string(shown), "hunter2")
	assert.Equal(t, "failed on Authorization: [masked]", e.Decision.Reason)
	assert.JSONEq(t, `{"headers":{"X-Api-Key":"[masked]"},"n":1}`, string(e.Content.Args))
}

func TestReadFollowsEntriesOutOfTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Dir(t.TempDir())
		l := open(t, s, audit.Options{})
		decide(t, l, "a", nil)
		require.NoError(t, l.Flush(t.Context()))
		decide(t, l, "a", &audit.Content{Args: args})
		var got []int64
		for e, err := range audit.Read(t.Context(), s, audit.Query{Secret: secret}) {
			require.NoError(t, err)
			assert.False(t, e.Lost)
			if got = append(got, e.Index); e.Index == 0 {
				_, err := l.Prune(t.Context(), audit.PruneOptions{Session: "none"}) // empties the journal
				require.NoError(t, err)
				decide(t, l, "a", nil)
			}
		}
		assert.Equal(t, []int64{0, 1, 2, 3}, got)
	})
}
