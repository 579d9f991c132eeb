package freeze_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// landing is an outer call that lands at the moment when an inner one looks at it.
type landing struct {
	*freeze.Flight
	now atomic.Bool
}

func (l *landing) Done() <-chan struct{} {
	if l.now.Load() {
		l.Land()
	}
	return l.Flight.Done()
}

func TestAFreezeEndsAnInnerCallWhileTheOuterLands(t *testing.T) {
	s, frozen := store.NewMemory(), errors.New("frozen")
	defer s.Close()
	board := freeze.Open(s, [32]byte{}, func(*verdict.Frozen) error { return frozen })
	outer := &landing{Flight: board.Fly(context.Background(), []budget.Owner{{Agent: "lead"}})}
	inner := board.Fly(outer, []budget.Owner{{Agent: "aide"}, {Agent: "lead"}})
	require.NoError(t, inner.Err())
	outer.now.Store(true)

	added := make(chan error)
	go func() { added <- board.Add(t.Context(), &verdict.Frozen{Extent: verdict.PerAgent, Name: "aide"}) }()
	select {
	case err := <-added:
		require.NoError(t, errors.Join(err, board.Close()))
	case <-time.After(time.Minute):
		require.Fail(t, "the freeze and the landing wait for each other")
	}
	assert.Equal(t, frozen, context.Cause(inner))
}
