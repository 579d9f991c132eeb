package session

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/store"
)

func TestAValueAtTheLimitAndPastIt(t *testing.T) {
	s := start(t, store.NewMemory()).resume(chat)
	text := strings.Repeat("x", 255<<10)
	stored, err := (&value{valueKey: valueKey{"owner", "a"}, data: text}).encode()
	require.NoError(t, err)
	longest := text + strings.Repeat("x", 256<<10-len(stored))
	remember(t, s, owner("a", longest))
	assert.Len(t, owners(t, s), 1)
	remember(t, s, owner("a", longest+"x"))
	assert.Empty(t, owners(t, s))
}
