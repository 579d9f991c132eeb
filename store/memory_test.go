package store

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestMemorySweepsWhatHasExpired(t *testing.T) {
	s := NewMemory()
	for i := range 1000 {
		require.NoError(t, s.Update(t.Context(), func(tx Tx) error { return tx.Put(strconv.Itoa(i), nil, -time.Second) }))
	}
	require.Less(t, s.(*memory).rows.Load().Len(), 10)
}
