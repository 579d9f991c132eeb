package audit_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

var (
	secret = bytes.Repeat([]byte{7}, 32)
	args   = []byte(`{"order_id":"A-10023","amount":42.5,"note":"damaged in transit"}`)
	facts  = []byte(`{"customer":"c-981"}`)
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 123456789, time.UTC)
)

func decision(session string) *audit.Decision {
	return &audit.Decision{
		Time: noon, Agent: verdict.Agent{ID: "support-1", Role: "support", Level: 1}, Session: session, Task: "task-7",
		Tool: "refund", Verdict: verdict.Allow, Rule: "small-refunds", Reason: "Small refunds need no approval.",
		Policy: verdict.PolicyID{Name: "support-desk", Hash: strings.Repeat("5e", 32)},
	}
}

func open(t testing.TB, s audit.Storage, o audit.Options) *audit.Log {
	t.Helper()
	o.Secret = secret
	l, err := audit.Open(t.Context(), s, o)
	require.NoError(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// fill appends n decisions with content, and closes the log.
func fill(t testing.TB, s audit.Storage, session string, n int) {
	t.Helper()
	l := open(t, s, audit.Options{Buffered: true})
	for range n {
		_, err := l.Decide(decision(session), &audit.Content{Args: args})
		require.NoError(t, err)
	}
	require.NoError(t, l.Close())
}

func verify(t testing.TB, s audit.Storage) *audit.Report {
	t.Helper()
	report, err := audit.Verify(t.Context(), s, audit.VerifyOptions{Secret: secret})
	require.NoError(t, err)
	return report
}
