package enforce

import (
	"context"
	"sync"
	"time"

	"github.com/stilegate/stilegate/policy/registry"
)

const (
	// Past these, calls are not queued for the shadow, but counted as dropped.
	shadowCalls, shadowBytes = 8192, 64 << 20

	shadowGather = time.Millisecond // so that a busy gate wakes it once for many calls
	shadowReport = time.Second
)

// A shadow is a version that judges calls after the gate has, on a goroutine of its own.
type shadow struct {
	number int
	rerun  // under judging

	mu      sync.Mutex // never held while judging
	queue   []snapshot
	bytes   int
	dropped int64

	judging sync.Mutex
	spare   []snapshot
	found   registry.Tally // and not yet stored

	wake chan struct{}
	stop func()
}

// followShadow starts and stops shadows as the registry says.
func (g *Gate) followShadow(ctx context.Context) error {
	g.shadowing.Lock()
	defer g.shadowing.Unlock()
	if g.attached || g.closed.Load() {
		return nil
	}
	v, err := g.registry.Shadowing(ctx)
	if old := g.shadow.Load(); err != nil || v != nil && old != nil && old.number == v.Number {
		return err
	}
	if err := g.endShadow(); err != nil || v == nil {
		return err
	}
	p, err := g.registry.Policy(ctx, v)
	if err != nil {
		return err
	}
	s := &shadow{number: v.Number, wake: make(chan struct{}, 1)}
	if err := s.open(ctx, g, p); err != nil {
		return err
	}
	running, cancel := context.WithCancel(context.Background())
	var worker sync.WaitGroup
	worker.Go(func() { s.run(running) })
	s.stop = func() {
		defer time.AfterFunc(time.Second, cancel).Stop()
		s.drain(running)
		cancel()
		worker.Wait()
	}
	g.shadow.Store(s)
	return nil
}

func (g *Gate) dropShadow() error {
	g.shadowing.Lock()
	defer g.shadowing.Unlock()
	return g.endShadow()
}

// endShadow gives the shadow a second for its queue, and stores what it found.
func (g *Gate) endShadow() error {
	s := g.shadow.Swap(nil)
	if s == nil {
		return nil
	}
	s.stop()
	return s.flush(context.Background())
}

// offer queues a call that the gate has judged and recorded.
func (s *shadow) offer(c *Call) {
	var seen snapshot
	s.capture(c, &seen)
	s.mu.Lock()
	full := len(s.queue) >= shadowCalls || s.bytes >= shadowBytes
	if full {
		s.dropped++
	} else {
		s.queue, s.bytes = append(s.queue, seen), s.bytes+len(c.given)
	}
	first := len(s.queue) == 1
	s.mu.Unlock()
	if first {
		signal(s.wake)
	}
}

func (s *shadow) run(ctx context.Context) {
	reports := time.NewTicker(shadowReport)
	defer reports.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			time.Sleep(shadowGather)
			s.drain(ctx)
		case <-reports.C:
			_ = s.flush(ctx) // what is not stored now is stored next time
		}
	}
}

// drain judges the calls in the queue, or drops them once ctx has ended.
func (s *shadow) drain(ctx context.Context) {
	s.judging.Lock()
	defer s.judging.Unlock()
	s.mu.Lock()
	batch := s.queue
	s.found.Dropped += s.dropped
	s.queue, s.bytes, s.dropped = s.spare, 0, 0
	s.mu.Unlock()
	for i := range batch {
		if ctx.Err() != nil {
			s.found.Dropped++
			continue
		}
		s.found.Judged++
		if d := s.compare(ctx, &batch[i], s.number); d != nil {
			s.found.Add(&registry.Tally{Differed: 1, Differences: []registry.Difference{*d}})
		}
	}
	clear(batch)
	s.spare = batch[:0]
}

// flush judges all calls so far, and stores the tally.
func (s *shadow) flush(ctx context.Context) error {
	s.drain(ctx)
	s.judging.Lock()
	defer s.judging.Unlock()
	if s.found.Judged+s.found.Dropped == 0 {
		return nil
	}
	err := s.gate.registry.Report(ctx, s.number, &s.found)
	if err == nil {
		s.found = registry.Tally{}
	}
	return err
}
