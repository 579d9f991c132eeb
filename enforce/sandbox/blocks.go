package sandbox

import "sync"

// A Block is something that a run tried and was refused. It is a report, read
// from the run's own memory, and plays no part in the refusal.
type Block struct {
	Op     Op
	Target string
}

// An Op is the sort of thing that was refused.
type Op string

// The sorts of block, each with its Target.
const (
	Read    Op = "read"    // an absolute path
	Write   Op = "write"   // an absolute path
	Connect Op = "connect" // address:port, or the path of a Unix socket
	Syscall Op = "syscall" // its name
	Limit   Op = "limit"   // as in a [LimitError], or "blocks" when reporting stops
)

// maxBlocks bounds the reports of each sort, so that a flood of one sort
// neither fills the caller's log nor hides the others.
const maxBlocks = 100

// blocks reports each block of a run once.
type blocks struct {
	sink  func(Block)
	mu    sync.Mutex
	seen  map[Block]bool
	count map[Op]int
}

func (b *blocks) report(block Block) {
	if b.sink == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.count[block.Op] == maxBlocks {
		block = Block{Limit, "blocks"}
	}
	if b.seen[block] {
		return
	}
	if b.seen == nil {
		b.seen, b.count = map[Block]bool{}, map[Op]int{}
	}
	b.seen[block] = true
	b.count[block.Op]++
	b.sink(block)
}
