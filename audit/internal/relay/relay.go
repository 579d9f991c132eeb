// Package relay hands buffers to a second goroutine, in order and in bounded memory.
package relay

import "sync"

// loadSize is how many bytes are handed over at once. Waking a goroutine for each
// buffer costs about as much as the work on it.
const loadSize = 512 << 10

// A Relay calls one function with all that it is sent, until that fails. Its
// methods are for one goroutine, which must end with [Relay.Wait].
type Relay[T any] struct {
	work          func(T, []byte) error
	filling, sent load[T]
	worker        sync.WaitGroup
	err           error // the worker's, while it runs
}

type load[T any] struct {
	jobs []job[T]
	room *room // for their data
	size int
}

type room [2 * loadSize]byte

var rooms = sync.Pool{New: func() any { return new(room) }}

type job[T any] struct {
	about T
	data  []byte
}

// New returns a relay to work, which must not keep its data.
func New[T any](work func(T, []byte) error) *Relay[T] { return &Relay[T]{work: work} }

// Send queues a copy of data. It may return the failure of an earlier one.
func (r *Relay[T]) Send(about T, data []byte) error {
	if len(data) > loadSize { // not worth a copy
		r.filling.jobs = append(r.filling.jobs, job[T]{about, data})
		return r.Wait()
	}
	l := &r.filling
	if l.room == nil {
		l.room = rooms.Get().(*room)
	}
	kept := l.room[l.size:][:len(data)]
	copy(kept, data)
	l.jobs = append(l.jobs, job[T]{about, kept})
	if l.size += len(data); l.size < loadSize {
		return nil
	}
	r.worker.Wait()
	err := r.err
	r.filling, r.sent = r.sent, r.filling
	r.worker.Go(func() { r.do(&r.sent) })
	return err
}

// Wait returns once all that was sent is done.
func (r *Relay[T]) Wait() error {
	r.worker.Wait()
	r.do(&r.filling)
	return r.err
}

func (r *Relay[T]) do(l *load[T]) {
	for _, j := range l.jobs {
		if r.err == nil {
			r.err = r.work(j.about, j.data)
		}
	}
	if l.room != nil {
		rooms.Put(l.room)
	}
	*l = load[T]{}
}
