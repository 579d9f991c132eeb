package expr

import (
	"sync"

	"github.com/stilegate/stilegate/verdict"
)

// Limits, and what things cost in steps. Memory costs a step for two bytes, so
// the limit on steps bounds it too.
const (
	maxSteps   = 50_000_000
	spareSteps = 100_000 // for each further condition, once one has run out
	maxDepth   = 2000

	bytesBuilt    = 2  // in one step
	bytesSearched = 8  // in one step
	bytesCompared = 64 // in one step
	itemBuilt     = 16
	itemCopied    = 24 // to or from cel-go

	maxChunk = 1 << 20 // bytes of scratch space, of each sort, that a frame keeps
)

// A frame is the memory of one evaluation. Frames are reused, each by the core
// that last had it.
type frame struct {
	verdict.Action // a copy, so that the caller's may stay on its stack
	result         any
	numbers        numberKinds
	steps          int

	strict bool // a comparison with NaN fails, once it is wild
	wild   bool // text was read as NaN or infinity; 0.0 / 0.0 is ordinary work
	metNaN bool // such a comparison failed
	hits   []hit

	memo   []value // the results of shared nodes; kUnset until worked out
	filled []int   // which of them are set
	vars   []value // the variables of macros, outermost first

	// What an evaluation builds lives here until it ends.
	bytes  []byte
	values []value
}

var frames = sync.Pool{New: func() any { return new(frame) }}

// A program is what compiled nodes need of their frame.
type program struct {
	numbers     numberKinds
	memos, vars int
}

func (p *program) start(a *verdict.Action) *frame {
	f := frames.Get().(*frame)
	f.Action, f.numbers, f.steps = *a, p.numbers, maxSteps
	if len(f.memo) < p.memos || len(f.vars) < p.vars {
		f.grow(max(len(f.memo), p.memos), max(len(f.vars), p.vars))
	}
	return f
}

// grow pads what it makes to whole cache lines, which no other core then shares.
func (f *frame) grow(memos, vars int) {
	const line = 16
	memos, vars = (memos/line+1)*line, (vars/line+1)*line
	f.memo, f.filled, f.vars = make([]value, memos), make([]int, 0, memos), make([]value, vars)
	f.bytes, f.values = make([]byte, 0, 1024), make([]value, 0, 64)
}

// finish gives the frame back, with no reference to the caller's data.
func (f *frame) finish() {
	for _, i := range f.filled {
		f.memo[i] = value{}
	}
	if len(f.values) > 0 {
		clear(f.values)
	}
	if len(f.hits) > 0 {
		clear(f.hits)
		f.hits = f.hits[:0]
	}
	f.Action, f.result, f.strict, f.wild, f.metNaN = verdict.Action{}, nil, false, false, false
	f.filled, f.bytes, f.values = f.filled[:0], f.bytes[:0], f.values[:0]
	frames.Put(f)
}

// spend pays for work, and reports whether it may be done.
func (f *frame) spend(steps int) bool {
	f.steps -= steps
	return f.steps >= 0
}

// enter is spend for a walk over a nested value, which may be cyclic.
func (f *frame) enter(depth, steps int) bool {
	if depth > maxDepth {
		f.steps = -1
	}
	return f.spend(steps)
}

// newBytes returns an empty slice with room for n bytes.
func (f *frame) newBytes(n int) ([]byte, bool) {
	if !f.spend(n / bytesBuilt) {
		return nil, false
	}
	return carve(&f.bytes, n, maxChunk)[:0], true
}

func (f *frame) newValues(n int) ([]value, bool) {
	if !f.spend(n * itemBuilt) {
		return nil, false
	}
	return carve(&f.values, n, maxChunk/32), true
}

// carve takes n items off a chunk. A full chunk is left to whatever points into
// it, and replaced by a larger one.
func carve[T any](chunk *[]T, n, limit int) []T {
	if n > limit {
		return make([]T, n)
	}
	if cap(*chunk)-len(*chunk) < n {
		*chunk = make([]T, 0, min(2*cap(*chunk)+n, limit))
	}
	start := len(*chunk)
	*chunk = (*chunk)[:start+n]
	return (*chunk)[start : start+n : start+n]
}
