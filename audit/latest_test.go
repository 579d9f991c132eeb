package audit_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

func TestLatestAgreesWithReadingAll(t *testing.T) {
	s := audit.Dir(t.TempDir())
	reader := open(t, s, audit.Options{})
	fill(t, s, "a", 300)
	fill(t, s, "b", 250)
	writer := open(t, s, audit.Options{Buffered: true})
	for i := range 20 {
		decide(t, writer, []string{"a", "b"}[i%2], &audit.Content{Args: args})
	}
	require.NoError(t, writer.Sync(t.Context()))
	all := entries(t, s, audit.Query{})
	end := all[len(all)-1].Index + 1

	random := rand.New(rand.NewPCG(1, 2))
	bound := func(most int64) int64 { return random.Int64N(2) * random.Int64N(most) }
	for range 100 {
		q := audit.Query{Kind: audit.KindDecision, Session: []string{"", "a", "b", "none"}[random.IntN(4)], From: bound(end)}
		tail := audit.Tail{Before: bound(end + 10), Count: int(bound(400)), Depth: bound(end)}
		about := fmt.Sprintf("%q from %d, %+v", q.Session, q.From, tail)

		last := end
		if tail.Before > 0 {
			last = min(last, tail.Before)
		}
		var want, got []int64
		for _, e := range slices.Backward(all) {
			if e.Kind == audit.KindDecision && (q.Session == "" || e.Decision.Session == q.Session) && e.Index >= q.From && e.Index < last &&
				(tail.Depth == 0 || e.Index >= last-tail.Depth) && (tail.Count == 0 || len(want) < tail.Count) {
				want = append(want, e.Index)
			}
		}
		found, from, to, err := reader.Latest(t.Context(), q, tail)
		require.NoError(t, err, about)
		for _, e := range found {
			got = append(got, e.Index)
			assert.GreaterOrEqual(t, e.Index, from, about)
		}
		require.Equal(t, want, got, about)
		require.Equal(t, last, to, about)
	}
}
