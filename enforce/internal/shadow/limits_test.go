package shadow

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/policy"
)

func TestTheQueueAtItsLimitsAndPastThem(t *testing.T) {
	p, err := policy.Compile([]byte("name: test"))
	require.NoError(t, err)
	for size, most := range map[int]int{2: 8192, 1 << 20: 64} {
		s := &Shadow{edition: &edition.Edition{Policy: p}, wake: bell.New()}
		trial, call := &judge.Trial{Given: make([]byte, size)}, &Call{Memory: new(session.Session)}
		for range most {
			s.Offer(trial, call)
		}
		assert.Zero(t, s.dropped)
		s.Offer(trial, call)
		assert.EqualValues(t, 1, s.dropped)
	}
}
