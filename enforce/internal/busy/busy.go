// Package busy counts the work that is under way, so that a gate can wait for it
// before it closes its store and its log.
package busy

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/bell"
)

// ErrClosed says that no more work is taken.
var ErrClosed = errors.New("the gate is closed")

// closed is added to the count at Close.
const closed = 1 << 62

// A Count is like a [sync.WaitGroup] that turns work away once someone waits for it.
type Count struct {
	n    atomic.Int64
	idle bell.Bell
}

// New returns a count of no work.
func New() *Count { return &Count{idle: bell.New()} }

// Enter counts one piece of work until Leave, unless it returns [ErrClosed].
func (c *Count) Enter() error {
	for n := c.n.Load(); n < closed; n = c.n.Load() {
		if c.n.CompareAndSwap(n, n+1) {
			return nil
		}
	}
	return ErrClosed
}

// Leave ends what Enter began.
func (c *Count) Leave() {
	if c.n.Add(-1) == closed {
		c.idle.Ring()
	}
}

// Do is work between Enter and Leave.
func (c *Count) Do(work func() error) error {
	if err := c.Enter(); err != nil {
		return err
	}
	defer c.Leave()
	return work()
}

// Close waits for the work under way, or until giveUp, which may be nil. Call it once.
func (c *Count) Close(giveUp <-chan time.Time) {
	if c.n.Add(closed) == closed {
		return
	}
	select {
	case <-c.idle:
	case <-giveUp:
	}
}
