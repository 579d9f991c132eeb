package strikes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARunIsFiveDenialsWithinTenMinutes(t *testing.T) {
	for fifth, want := range map[time.Duration]bool{10 * time.Minute: true, 10*time.Minute + time.Millisecond: false} {
		c, first := new(Counter), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		for range 4 {
			require.False(t, c.Add("ada", "rule", first))
		}
		assert.Equal(t, want, c.Add("ada", "rule", first.Add(fifth)))
	}
}
