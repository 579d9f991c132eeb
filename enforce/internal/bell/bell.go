// Package bell wakes a goroutine that has work to catch up on.
package bell

import (
	"context"
	"time"
)

// A Bell holds at most one ring, so that many changes make one round of work.
type Bell chan struct{}

// New returns a bell that has not rung.
func New() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Serve works after each ring until ctx ends. Work that fails is tried again after a pause.
func (b Bell) Serve(ctx context.Context, pause time.Duration, work func(context.Context) error) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-b:
		case <-retry:
		}
		if retry = nil; work(ctx) != nil {
			retry = time.After(pause)
		}
	}
}
