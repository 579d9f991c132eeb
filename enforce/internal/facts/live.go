package facts

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

const fetchTimeout = 5 * time.Second

// A Source provides a fact that changes.
type Source struct {
	Name   string
	MaxAge time.Duration
	Fetch  func(context.Context) (value any, asOf time.Time, err error)
}

// A Live is a source with its last reading. It is safe for concurrent use.
type Live struct {
	Source
	last     atomic.Pointer[reading]
	fetching chan struct{} // holds a token while one caller fetches for all
}

type reading struct {
	value any
	asOf  time.Time
}

// NewLive returns a live fact that has not been read yet.
func NewLive(s Source) *Live { return &Live{Source: s, fetching: make(chan struct{}, 1)} }

// Current returns a value that is fresh, or a [verdict.Unknown]. Readings age by
// this machine's clock, since a call's time may be a recording's or a database's.
func (f *Live) Current(ctx context.Context) any {
	now := time.Now()
	if value, ok := f.fresh(now); ok {
		return value
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	select {
	case f.fetching <- struct{}{}:
		defer func() { <-f.fetching }()
	case <-ctx.Done():
		return verdict.Unknown{Text: "not fetched in time"}
	}
	if value, ok := f.fresh(now); ok {
		return value
	}
	if f.fetch(ctx) != nil {
		return verdict.Unknown{Text: "not fetched"}
	}
	if value, ok := f.fresh(now); ok {
		return value
	}
	return verdict.Unknown{Text: "too old"}
}

func (f *Live) fresh(now time.Time) (any, bool) {
	if r := f.last.Load(); r != nil && now.Sub(r.asOf) <= f.MaxAge {
		return r.value, true
	}
	return nil, false
}

func (f *Live) fetch(ctx context.Context) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the provider panicked")
		}
	}()
	value, asOf, err := f.Fetch(ctx)
	if err == nil {
		_, value, err = canon.Exact(value)
	}
	if err != nil {
		return err
	}
	// A provider whose clock runs ahead must not keep its value fresh for longer.
	now := time.Now()
	f.last.Store(&reading{value, now.Add(-max(0, now.Sub(asOf)))})
	return nil
}
