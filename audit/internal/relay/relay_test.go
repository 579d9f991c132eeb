package relay

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWorksInOrderUntilItFails(t *testing.T) {
	sizes := []int{0, 1, loadSize - 2, loadSize, 7, loadSize + 1, loadSize, loadSize, 3}
	broken := errors.New("broken")
	for failing := range len(sizes) + 1 {
		done := 0
		r := New(func(i int, data []byte) error {
			assert.Equal(t, done, i)
			assert.True(t, bytes.Equal(bytes.Repeat([]byte{byte(i)}, sizes[i]), data))
			if done++; i == failing {
				return broken
			}
			return nil
		})
		for i, size := range sizes {
			data := bytes.Repeat([]byte{byte(i)}, size)
			_ = r.Send(i, data)
			clear(data)
		}
		require.Equal(t, failing < len(sizes), errors.Is(r.Wait(), broken))
		require.Equal(t, min(failing+1, len(sizes)), done)
	}
}
