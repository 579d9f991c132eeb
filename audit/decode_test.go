package audit

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func sampleEntries(t testing.TB) (entries []string) {
	value, err := verdict.AmountOf(2.5)
	require.NoError(t, err)
	amounts := []Amount{{"b", "usd", value}, {Unit: "tokens", Value: value}, {Budget: "c"}}
	at := time.Unix(1800000000, 120)
	for _, d := range []Decision{
		{Time: at},
		{Time: at, Agent: verdict.Agent{Level: -2}, Tool: "t"},
		{Time: at, Agent: verdict.Agent{Role: "r"}, Reason: "ends in \\"},
		{
			at, verdict.Agent{ID: "a", Role: "r", Level: 3}, "s", "t", "p", "g", "tool", verdict.Escalate, "rule", "a \"b\"\n\u2028é", verdict.High, "c",
			verdict.PolicyID{Name: "n", Version: "1", Hash: "h"}, []string{"x", "y"}, []string{"x"}, amounts, []string{"set:a"}, "kernel", "held", true,
		},
	} {
		entries = append(entries, string(uncut.decision(nil, &ID{1}, new(clock), &d))+`,"kept":"00"}`)
	}
	for _, o := range []Outcome{{Time: at}, {at, ID{2}, OK, 17, Digest{3}, []string{"x"}, amounts}} {
		entries = append(entries, string(uncut.outcome(nil, nil, new(clock), &o))+"}")
	}
	event := Event{Kind: "grant", Time: at, Agent: verdict.Agent{ID: "a"}, Task: "t"}
	return append(entries, string(uncut.event(nil, &ID{4}, new(clock), &event, []byte(`{"a":"}"}`)))+"}")
}

// readsAlike reports whether the cursor takes the entry, and if so holds it to encoding/json.
func readsAlike(t *testing.T, entry string) bool {
	var fast, slow struct {
		ID ID `json:"id"`
		Decision
	}
	if (&cursor{rest: entry}).decision(&fast.ID, &fast.Decision) {
		require.NoError(t, json.Unmarshal([]byte(entry), &slow))
		require.Equal(t, slow, fast)
		return true
	}
	var quick, full struct {
		Kind string          `json:"kind"`
		ID   ID              `json:"id"`
		Body json.RawMessage `json:"body"`
		Event
	}
	if (&cursor{rest: entry}).event(&quick.Kind, &quick.ID, &quick.Event, &quick.Body) {
		require.NoError(t, json.Unmarshal([]byte(entry), &full))
		quick.Body = bytes.TrimSpace(quick.Body)
		require.Equal(t, full, quick)
		return true
	}
	var got, want Outcome
	if !(&cursor{rest: entry}).outcome(&got) {
		return false
	}
	require.NoError(t, json.Unmarshal([]byte(entry), &want))
	require.Equal(t, want, got)
	return true
}

func TestCursorReadsAllThatTheEncoderWrites(t *testing.T) {
	for _, entry := range sampleEntries(t) {
		require.True(t, readsAlike(t, entry), entry)
		for cut := range len(entry) {
			require.False(t, readsAlike(t, entry[:cut]), entry[:cut])
		}
	}
}

func FuzzOwnID(f *testing.F) {
	f.Add(`kind\","id":"00`, []byte("0123456789abcdef"))
	f.Fuzz(func(t *testing.T, kind string, id []byte) {
		ownID([]byte(kind))
		var want ID
		copy(want[:], id)
		got, ok := ownID(uncut.event(nil, &want, new(clock), &Event{Kind: kind}, nil))
		require.True(t, ok)
		require.Equal(t, want, got)
	})
}

func FuzzCursor(f *testing.F) {
	for _, entry := range sampleEntries(f) {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		if json.Valid([]byte(entry)) {
			readsAlike(t, entry)
		} else {
			(&cursor{rest: entry}).decision(new(ID), new(Decision))
			(&cursor{rest: entry}).outcome(new(Outcome))
		}
	})
}
