package audit

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit/internal/vault"
)

const (
	writeEvery = 200 * time.Millisecond
	writeAt    = 256 << 10 // pending bytes that are written without waiting for the tick
	maxPending = 2 << 20   // pending bytes at which appends wait
	publishAt  = 16 << 20  // unpublished bytes that are published without waiting
	maxBacklog = 64 << 20  // unpublished bytes at which appends wait, or in an outage fail
	crowd      = 4         // callers of one batch who are worth a yield
)

// A queue gathers entries into batches, and writes one batch at a time. The first
// caller to need a batch written writes it, with no hand-off to another goroutine.
type queue struct {
	mu      sync.Mutex
	id      ID // of the latest entry
	clock   clock
	pending *batch
	written *batch // or being written
	spare   []byte
	backlog int // bytes written and not yet published
	closed  bool
	room    sync.Cond

	turn     sync.Mutex    // held by whoever writes a batch
	sealer   *vault.Vault  // under turn
	released int           // under turn: how many waited for the last batch
	unsent   []unsentBatch // under turn
	end      atomic.Int64  // the index after the last entry written

	full, behind chan struct{}
}

type batch struct {
	data    []byte
	n       int
	waiting int  // callers who wait for it to be durable
	called  bool // the background writer has been told of it
	claimed bool

	done  chan struct{} // closed once first and err are set
	first int64
	err   error
}

func (q *queue) newBatch() *batch {
	b := &batch{data: q.spare[:0], done: make(chan struct{})}
	q.spare = nil
	return b
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// waitForRoom lets an entry that is patient wait out an outage in memory.
func (l *Log) waitForRoom(patient bool) error {
	for {
		switch err := l.Err(); {
		case err != nil && patient && !l.closed && l.failure.Load() == nil && len(l.pending.data) < maxBacklog:
			return nil
		case err != nil:
			return err
		case l.closed:
			return errClosed
		case len(l.pending.data) < maxPending && l.backlog < maxBacklog:
			return nil
		}
		l.room.Wait()
	}
}

// claim reports whether the caller is the first to need b written, and so has
// to write it. The caller holds the queue's mu.
func (b *batch) claim() (lead bool) {
	lead, b.claimed = !b.claimed, true
	return lead
}

// commit returns once b is written.
func (l *Log) commit(b *batch, lead bool) error {
	if !lead {
		<-b.done
		return b.err
	}
	l.turn.Lock() // b goes on filling meanwhile
	defer l.turn.Unlock()
	if l.released >= crowd {
		runtime.Gosched() // lets them join b, where they would wait for a sync of their own
	}
	l.mu.Lock()
	l.written, l.pending = b, l.newBatch()
	l.room.Broadcast()
	l.mu.Unlock()

	b.write(l)
	l.released = b.waiting

	l.mu.Lock()
	if l.backlog += len(b.data); l.backlog >= publishAt {
		signal(l.behind)
	}
	if cap(b.data) <= 2*maxPending {
		l.spare = b.data
	}
	b.data = nil
	l.mu.Unlock()
	close(b.done)
	return b.err
}

func (b *batch) write(l *Log) {
	defer func() {
		if r := recover(); r != nil { // or all who wait for b would wait for ever
			b.err = l.fail(fmt.Errorf("the storage panicked: %v", r))
		}
	}()
	b.data = l.sealer.Seal(b.data)
	l.send(b)
}

// drain writes every entry appended so far to the journal.
func (l *Log) drain() error {
	if err := l.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	b, lead := l.written, false
	if l.pending.n > 0 {
		b, lead = l.pending, l.pending.claim()
	}
	l.mu.Unlock()
	if b != nil {
		_ = l.commit(b, lead) // its failure is in Err, unless it has been sent again since
	}
	return l.Err()
}

// The background workers leave their failures in Err.

func (l *Log) writeBehind() {
	l.resend()
	_ = l.drain()
}

func (l *Log) publishBehind() {
	if l.drain() == nil && !l.publishedByPeer() {
		_ = l.publishAll()
	}
}
