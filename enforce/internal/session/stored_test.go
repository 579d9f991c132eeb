package session

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func TestDataOfAnySizeIsStoredInPieces(t *testing.T) {
	s, all := store.NewMemory(), bytes.Repeat([]byte("seven b"), 2*pieceSize/7+1)
	for _, size := range []int{len(all), pieceSize + 1, pieceSize, pieceSize - 1} {
		require.NoError(t, s.Update(t.Context(), func(tx store.Tx) error {
			require.NoError(t, putPieces(tx, "k", all[:size], 0))
			got, err := getPieces(tx, "k")
			require.True(t, bytes.Equal(all[:size], got), size)
			return err
		}))
	}
	for _, piece := range contents(t, s, "") {
		require.LessOrEqual(t, len(piece), pieceSize)
	}
}
