package tiles

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPaths(t *testing.T) {
	assert.Equal(t, "log/tile/entries/x001/x234/067", Tile{Entries, 1234067, Width}.Path())
	assert.Equal(t, "log/tile/0/x001/000", At(0, 1000, 1<<20).Path())
	assert.Equal(t, "log/tile/0/273.p/112", At(0, 273, 70000).Path())
	assert.Equal(t, "log/tile/1/001.p/17", At(1, 1, 70000).Path())
	assert.Equal(t, "log/tile/2/000.p/1", At(2, 0, 70000).Path())
}

func FuzzBundle(f *testing.F) {
	f.Add([]byte("\x00\x01a\x00\x00"), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, last uint8) {
		rest, err := Source(func(string, []byte) ([]byte, error) { return data, nil }).Read(Tile{Entries, 0, int(last) + 1}, nil)
		if err != nil {
			require.ErrorIs(t, err, ErrCorrupt)
			return
		}
		for range int(last) + 1 {
			_, rest = Next(rest)
		}
		require.Empty(t, rest)
	})
}
