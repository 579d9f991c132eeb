package sqlite

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func TestAWriteWaitsThirtySecondsForAnother(t *testing.T) {
	for held, want := range map[time.Duration]error{30*time.Second - time.Millisecond: nil, 30*time.Second + time.Millisecond: errStuck} {
		synctest.Test(t, func(t *testing.T) {
			s := open(t, newPath(t))
			s.writing <- struct{}{}
			time.AfterFunc(held, func() { <-s.writing })
			err := s.Update(t.Context(), func(tx store.Tx) error { return tx.Put("a", nil, 0) })
			assert.ErrorIs(t, err, want)
			time.Sleep(time.Second)
			require.NoError(t, s.Close())
		})
	}
}

func TestAProcessMayLagBy2048Commits(t *testing.T) {
	// Old changes are dropped at every 256th commit, which the last of these is.
	for lag, want := range map[int]bool{2048: false, 2049: true} {
		path := newPath(t)
		s, laggard := open(t, path), open(t, path)
		require.NoError(t, s.writer.db.Exec("PRAGMA synchronous = OFF"))
		commit := func(n int) {
			for range n {
				assert.NoError(t, s.Update(t.Context(), increment))
			}
		}
		commit(2048 + 256 - lag)
		var missed atomic.Bool
		laggard.Watch("elsewhere/", func(string) { missed.Store(true) })
		laggard.telling.Lock()
		commit(lag)
		laggard.telling.Unlock()
		require.NoError(t, laggard.Sync(t.Context()))
		assert.Equal(t, want, missed.Load(), lag)
	}
}
