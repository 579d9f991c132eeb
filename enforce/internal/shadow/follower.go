// Package shadow lets a candidate version of the policy judge a gate's calls
// after the gate has, on a goroutine of its own, and tallies where they differ.
package shadow

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
)

// A Follower runs the shadow that the registry asks for. Set its fields before
// the first Follow. It is safe for concurrent use.
type Follower struct {
	Registry *registry.Registry
	Edition  func(*policy.Policy) (*edition.Edition, error)
	Live     []*facts.Live
	Log      func(*audit.Event) error

	mu      sync.Mutex
	closed  bool
	current atomic.Pointer[Shadow]
}

// Current returns the shadow that is running, or nil.
func (f *Follower) Current() *Shadow { return f.current.Load() }

// Follow starts and stops shadows as the registry says.
func (f *Follower) Follow(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil
	}
	v, err := f.Registry.Shadowing(ctx)
	if old := f.Current(); err != nil || v != nil && old != nil && old.number == v.Number {
		return err
	}
	if err := f.end(); err != nil || v == nil {
		return err
	}
	p, err := f.Registry.Policy(ctx, v)
	if err != nil {
		return err
	}
	e, err := f.Edition(p)
	if err == nil {
		f.current.Store(f.start(v.Number, e))
	}
	return err
}

// Flush judges all calls so far, and stores the tally.
func (f *Follower) Flush(ctx context.Context) error {
	if s := f.Current(); s != nil {
		return s.flush(ctx)
	}
	return nil
}

// Close gives the shadow a second for its queue, stores what it found, and starts no other.
func (f *Follower) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.end()
}

func (f *Follower) end() error {
	s := f.current.Swap(nil)
	if s == nil {
		return nil
	}
	s.stop()
	return s.flush(context.Background())
}
