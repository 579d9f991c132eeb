// Package relay hands buffers to a second goroutine, in order and in bounded memory.
package relay

import (
	"sync"
	"sync/atomic"
)

const (
	depth   = 24
	maxCopy = 1 << 20
)

// A Relay calls one function with all that it is sent, until that fails. Its
// methods are for one goroutine.
type Relay[T any] struct {
	work    func(T, []byte) error
	jobs    chan job[T]
	pending sync.WaitGroup
	err     atomic.Pointer[error]
}

type job[T any] struct {
	about T
	data  *[]byte
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Start returns a relay to work, which must not keep its data.
func Start[T any](work func(T, []byte) error) *Relay[T] {
	r := &Relay[T]{work: work, jobs: make(chan job[T], depth)}
	go func() {
		for j := range r.jobs {
			r.do(j.about, *j.data)
			buffers.Put(j.data)
			r.pending.Done()
		}
	}()
	return r
}

func (r *Relay[T]) do(about T, data []byte) {
	if r.failure() != nil {
		return
	}
	if err := r.work(about, data); err != nil {
		r.err.Store(&err)
	}
}

func (r *Relay[T]) failure() error {
	if err := r.err.Load(); err != nil {
		return *err
	}
	return nil
}

// Send queues a copy of data, and returns any failure so far.
func (r *Relay[T]) Send(about T, data []byte) error {
	if len(data) > maxCopy {
		r.pending.Wait()
		r.do(about, data)
		return r.failure()
	}
	buf := buffers.Get().(*[]byte)
	*buf = append((*buf)[:0], data...)
	r.pending.Add(1)
	r.jobs <- job[T]{about, buf}
	return r.failure()
}

// Wait returns once all that was sent is done.
func (r *Relay[T]) Wait() error {
	r.pending.Wait()
	return r.failure()
}

// Stop waits, and ends the goroutine.
func (r *Relay[T]) Stop() {
	close(r.jobs)
	r.pending.Wait()
}
