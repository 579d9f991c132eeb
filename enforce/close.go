package enforce

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/busy"
)

// A lifetime is the part of a gate that knows what to end, wait for and close.
type lifetime struct {
	closed  atomic.Bool
	closing sync.Once
	closers []func() error

	life     context.Context // of the watchers
	stop     context.CancelFunc
	watchers sync.WaitGroup

	// calls run the host's code, which may never return, or may itself close the gate.
	calls *busy.Count
	// steps are what both stores and logs outside a call. They run no such code, and do not nest.
	steps *busy.Count
}

// watch runs until the gate closes.
func (g *Gate) watch(run func(context.Context)) { g.watchers.Go(func() { run(g.life) }) }

// lastWords is how long Close waits for calls.
const lastWords = 2 * time.Second

// Close refuses every later call, ends the contexts of those that still run, and
// gives them two seconds to end. One that takes longer, such as a tool that calls
// Close, gets no outcome in the log and so counts as run. Close then waits for any
// freeze, vote or other change that is under way, writes what is still in memory,
// gives back unspent leases and publishes the log's checkpoint.
//
// A second Close waits for the first, and returns nil.
func (g *Gate) Close() (err error) {
	g.closing.Do(func() {
		g.closed.Store(true)
		if g.freezes != nil {
			g.freezes.GroundAll(busy.ErrClosed)
		}
		g.stop()
		g.watchers.Wait()
		g.calls.Close(time.After(lastWords))
		g.steps.Close(nil)
		for _, release := range slices.Backward(g.closers) {
			err = errors.Join(err, release())
		}
	})
	return err
}
