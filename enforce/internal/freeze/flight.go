package freeze

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stilegate/stilegate/budget"
)

// A Flight is the context of a running call. It ends with its parent, when a
// freeze covers the call, and when the call lands. Most quick calls never look
// at their context, so all of that is set up at the first look.
type Flight struct {
	parent  context.Context
	board   *Board
	lineage []budget.Owner

	mu     sync.Mutex
	landed bool
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// Fly returns the context for a call of the session with this lineage.
func (b *Board) Fly(parent context.Context, lineage []budget.Owner) *Flight {
	return &Flight{parent: parent, board: b, lineage: lineage}
}

// Land ends the context.
func (f *Flight) Land() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.landed = true; f.cancel != nil {
		f.cancel(nil)
		f.board.flying.Lock()
		defer f.board.flying.Unlock()
		delete(f.board.flights, f)
	}
}

func (f *Flight) context() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx != nil {
		return f.ctx
	}
	if f.ctx, f.cancel = context.WithCancelCause(f.parent); f.landed {
		f.cancel(nil)
		return f.ctx
	}
	f.board.flying.Lock()
	f.board.flights[f] = struct{}{}
	f.board.flying.Unlock()
	f.stopIfFrozen()
	return f.ctx
}

// stopIfFrozen must not run under the board's lock: cancelling looks at the
// parent, which may be a flight that is landing and waits for that lock.
func (f *Flight) stopIfFrozen() {
	if frozen := f.board.covering(f.lineage); frozen != nil {
		f.cancel(f.board.cause(frozen))
	} else if cause := f.board.grounded.Load(); cause != nil {
		f.cancel(*cause)
	}
}

// ground ends the flights that the view covers.
func (b *Board) ground() {
	b.flying.Lock()
	flights := slices.Collect(maps.Keys(b.flights))
	b.flying.Unlock()
	for _, f := range flights {
		f.stopIfFrozen()
	}
}

// Deadline implements [context.Context].
func (f *Flight) Deadline() (time.Time, bool) { return f.parent.Deadline() }

// Done implements [context.Context].
func (f *Flight) Done() <-chan struct{} { return f.context().Done() }

// Err implements [context.Context].
func (f *Flight) Err() error { return f.context().Err() }

// Value implements [context.Context]. Package context finds the cause through it.
func (f *Flight) Value(key any) any { return f.context().Value(key) }
