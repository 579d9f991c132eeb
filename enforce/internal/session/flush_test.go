package session

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
)

// BenchmarkFlush writes the counts of 10,000 busy sessions to the default store.
func BenchmarkFlush(b *testing.B) {
	s, err := sqlite.Open(filepath.Join(b.TempDir(), "state.db"))
	require.NoError(b, err)
	defer s.Close()
	s, err = store.Seal(b.Context(), s, [32]byte{})
	require.NoError(b, err)
	m := NewManager(s, [32]byte{})
	defer m.Close()
	m.stop()
	sessions := make([]*Session, 10_000)
	for i := range sessions {
		sessions[i] = process{Manager: m, t: b}.resume(Key{ID: fmt.Sprint(i)})
	}
	for n := uint64(0); b.Loop(); {
		for _, s := range sessions {
			for range 8 {
				n++
				s.Finish([]string{"search", "read", "refund"}[n%3], n, n, true, noon)
			}
		}
		require.NoError(b, m.flushDirty(b.Context()))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(sessions)), "ns/session")
}
