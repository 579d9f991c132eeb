package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// facts are what rules see, and the same as JSON for the log.
type facts struct {
	values map[string]any
	json   json.RawMessage
}

func newFacts(given map[string]any) (facts, error) {
	if len(given) == 0 {
		return facts{}, nil
	}
	raw, value, err := canon.Exact(given)
	if err != nil {
		return facts{}, fmt.Errorf("the facts are not JSON values: %w", err)
	}
	return facts{value.(map[string]any), raw}, nil
}

// A LiveFact is a fact that changes while sessions run, such as how many people
// stand in a zone. It is fetched only for calls whose rules read it, and hides
// a session's fact of the same name.
//
// If Fetch fails or panics, or its value is older than MaxAge, the fact is
// unknown: every rule that reads it fails, and a failing rule never helps.
type LiveFact struct {
	Name   string
	MaxAge time.Duration
	// Fetch returns a JSON value, and the time at which it was true. Its
	// context ends after five seconds.
	Fetch func(context.Context) (value any, asOf time.Time, err error)
}

const fetchTimeout = 5 * time.Second

type liveFact struct {
	LiveFact
	last     atomic.Pointer[reading]
	fetching chan struct{} // holds a token while one caller fetches for all
}

type reading struct {
	value any
	asOf  time.Time
}

func newLiveFacts(configs []LiveFact) ([]*liveFact, error) {
	var all []*liveFact
	for _, f := range configs {
		repeated := slices.ContainsFunc(all, func(other *liveFact) bool { return other.Name == f.Name })
		if f.Name == "" || repeated || f.Fetch == nil || f.MaxAge < 0 {
			return nil, fmt.Errorf("the live fact %q needs a name of its own, a Fetch function and a MaxAge of 0 or more", f.Name)
		}
		all = append(all, &liveFact{LiveFact: f, fetching: make(chan struct{}, 1)})
	}
	return all, nil
}

// current returns a value that is fresh, or a [verdict.Unknown]. Readings age by
// this machine's clock, since a call's time may be a recording's or a database's.
func (f *liveFact) current(ctx context.Context) any {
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

func (f *liveFact) fresh(now time.Time) (any, bool) {
	if r := f.last.Load(); r != nil && now.Sub(r.asOf) <= f.MaxAge {
		return r.value, true
	}
	return nil, false
}

func (f *liveFact) fetch(ctx context.Context) (err error) {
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

// fixedFacts returns the call's facts but for the live ones.
func (c *Call) fixedFacts() *facts { return cmp.Or(c.stated, &c.session.facts) }

func (c *Call) readsFact(name string) bool {
	return slices.ContainsFunc(c.acts, func(a act) bool { return a.plan.ReadsFact(name) })
}

// gatherFacts gives each act the session's facts, and the live ones that the
// rules for any of them read.
func (c *Call) gatherFacts() {
	if c.facts == nil {
		c.facts = c.fixedFacts()
	}
	var live map[string]any
	for _, f := range c.gate.live {
		if c.readsFact(f.Name) {
			live = canon.With(live, map[string]any{f.Name: f.current(c.ctx)})
		}
	}
	if live != nil {
		values := canon.With(c.facts.values, live)
		raw, _, err := canon.Exact(values)
		if err != nil {
			c.fail("keep the facts", err)
		}
		c.facts = &facts{values, raw}
	}
	c.action.Facts = c.facts.values
	for _, a := range c.acts {
		a.Facts = c.facts.values
	}
}
