package sqlite

import (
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
