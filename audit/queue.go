package audit

import (
	"fmt"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit/internal/vault"
)

const (
	writeEvery = 200 * time.Millisecond
	writeAt    = 256 << 10 // pending bytes that are written without waiting for the tick
	maxPending = 2 << 20   // pending bytes at which appends wait
	publishAt  = 16 << 20  // unpublished bytes that are published without waiting
	maxBacklog = 64 << 20  // unpublished bytes at which appends wait
)

// A queue gathers entries into batches, and writes one batch at a time. Whoever
// needs a batch written and finds nobody writing does so itself.
type queue struct {
	mu      sync.Mutex
	id      ID // of the latest entry
	clock   clock
	pending *batch
	writing *batch
	spare   []byte
	backlog int // bytes written and not yet published
	closed  bool
	room    sync.Cond

	sealer       *vault.Vault // belongs to whoever is writing
	full, behind chan struct{}
}

type batch struct {
	data   []byte
	n      int
	sync   bool // someone waits for it to be durable
	called bool // the background writer has been told of it

	turn  sync.Cond // wakes one waiter to write the batch, and all when it is done
	done  bool
	first int64
	err   error
}

func (q *queue) newBatch() *batch {
	b := &batch{data: q.spare[:0]}
	b.turn.L, q.spare = &q.mu, nil
	return b
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *Log) waitForRoom() error {
	for {
		switch err := l.Err(); {
		case err != nil:
			return err
		case l.closed:
			return ErrClosed
		case len(l.pending.data) < maxPending && l.backlog < maxBacklog:
			return nil
		}
		l.room.Wait()
	}
}

// commit returns once b is written. The caller holds l.mu.
func (l *Log) commit(b *batch) error {
	for !b.done {
		if l.writing != nil {
			b.turn.Wait()
			continue
		}
		l.writing, l.pending = b, l.newBatch()
		l.room.Broadcast()
		l.write(b)
		l.writing, b.done = nil, true
		if l.backlog += len(b.data); l.backlog >= publishAt {
			signal(l.behind)
		}
		if cap(b.data) <= 2*maxPending {
			l.spare = b.data
		}
		b.turn.Broadcast()
		l.pending.turn.Signal()
	}
	return b.err
}

// write lets go of l.mu while it works.
func (l *Log) write(b *batch) {
	l.mu.Unlock()
	defer l.mu.Lock()
	defer func() {
		if r := recover(); r != nil { // or all who wait for b would wait for ever
			b.err = l.fail(fmt.Errorf("the storage panicked: %v", r))
		}
	}()
	if b.err = l.Err(); b.err != nil {
		return
	}
	b.data = l.sealer.Seal(b.data)
	if b.first, b.err = l.storage.Append(l.ctx, b.data, b.n, b.sync); b.err != nil {
		b.err = l.fail(b.err)
	}
}

// drain writes every entry appended so far to the journal.
func (l *Log) drain() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.pending.n > 0:
		return l.commit(l.pending)
	case l.writing != nil:
		return l.commit(l.writing)
	}
	return l.Err()
}

// The background workers leave their failures in Err.

func (l *Log) writeBehind() { _ = l.drain() }

func (l *Log) publishBehind() {
	if l.drain() == nil {
		_ = l.publishAll()
	}
}
