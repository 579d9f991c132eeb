package shadow

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/verdict"
)

const (
	// Past these, calls are not queued, but counted as dropped.
	maxCalls, maxBytes = 8192, 64 << 20

	gatherFor   = time.Millisecond // so that a busy gate wakes the shadow once for many calls
	reportEvery = time.Second
)

// A Shadow is one version at work.
type Shadow struct {
	number     int
	gate       *Follower
	edition    *edition.Edition
	live       []*facts.Live // its own, so that it keeps no call waiting
	readsCalls bool

	mu      sync.Mutex // never held while judging
	queue   []snapshot
	bytes   int
	dropped int64

	judging sync.Mutex
	spare   []snapshot
	trial   judge.Trial
	reaches map[Grant]*edition.Reach
	found   registry.Tally // and not yet stored

	wake bell.Bell
	stop func()
}

func (f *Follower) start(number int, e *edition.Edition) *Shadow {
	s := &Shadow{number: number, gate: f, edition: e, reaches: map[Grant]*edition.Reach{}, wake: bell.New()}
	tools := append([]string{"", verdict.HTTP, verdict.Exec, verdict.FileRead, verdict.FileWrite}, e.Policy.ToolNames()...)
	s.readsCalls = slices.ContainsFunc(tools, func(name string) bool { return e.Policy.Tool(name).ReadsCalls() })
	for _, fact := range f.Live {
		s.live = append(s.live, facts.NewLive(fact.Source))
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
	return s
}

// Offer queues a call that the gate has judged and recorded, while the trial
// still has the session's memory.
func (s *Shadow) Offer(t *judge.Trial, c *Call) {
	var seen snapshot
	s.capture(t, c, &seen)
	s.mu.Lock()
	full := len(s.queue) >= maxCalls || s.bytes >= maxBytes
	if full {
		s.dropped++
	} else {
		s.queue, s.bytes = append(s.queue, seen), s.bytes+len(t.Given)
	}
	first := len(s.queue) == 1
	s.mu.Unlock()
	if first {
		s.wake.Ring()
	}
}

func (s *Shadow) run(ctx context.Context) {
	reports := time.NewTicker(reportEvery)
	defer reports.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wake:
			time.Sleep(gatherFor)
			s.drain(ctx)
		case <-reports.C:
			_ = s.flush(ctx) // what is not stored now is stored next time
		}
	}
}

// drain judges the calls in the queue, or drops them once ctx has ended.
func (s *Shadow) drain(ctx context.Context) {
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
		if d := s.compare(ctx, &batch[i]); d != nil {
			s.found.Add(&registry.Tally{Differed: 1, Differences: []registry.Difference{*d}})
		}
	}
	clear(batch)
	s.spare = batch[:0]
}

func (s *Shadow) flush(ctx context.Context) error {
	s.drain(ctx)
	s.judging.Lock()
	defer s.judging.Unlock()
	if s.found.Judged+s.found.Dropped == 0 {
		return nil
	}
	err := s.gate.Registry.Report(ctx, s.number, &s.found)
	if err == nil {
		s.found = registry.Tally{}
	}
	return err
}
