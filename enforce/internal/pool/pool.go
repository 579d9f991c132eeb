// Package pool keeps sessions open for callers that come and go. Every session
// has an id, so one that is closed for being idle loses no label and no spending.
package pool

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// DefaultSize is a size for [New].
const DefaultSize = 10_000

const maxIdle = 30 * time.Minute

// ErrFull means that every session in the pool is in use.
var ErrFull = errors.New("too many sessions are in use: try again")

// A Key names a session, and on whose word it was started.
type Key struct {
	Owner         string
	Session, Task string
	Agent         verdict.Agent
}

// A Pool is safe for concurrent use.
type Pool struct {
	gate *enforce.Gate
	size int

	mu      sync.Mutex
	entries map[Key]*entry // nil once closed
	idle    list.List      // of the entries without users, longest idle first
	sweeper *time.Timer
	err     error // the last from closing a session

	dropping sync.WaitGroup
}

type entry struct {
	key     Key
	ctx     context.Context
	session *enforce.Session
	users   int
	since   time.Time
	place   *list.Element
}

// New returns a pool of at most size sessions, which closes those idle for half an hour.
func New(gate *enforce.Gate, size int) *Pool {
	p := &Pool{gate: gate, size: size, entries: map[Key]*entry{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeper = time.AfterFunc(maxIdle, p.sweep)
	return p
}

// A Lease is its caller's context with a session in it, which stays open until Release.
type Lease struct {
	context.Context
	pool  *Pool
	entry *entry
}

// Value implements [context.Context].
func (l *Lease) Value(key any) any {
	if v := l.entry.ctx.Value(key); v != nil {
		return v
	}
	return l.Context.Value(key)
}

// Session returns the leased session.
func (l *Lease) Session() *enforce.Session { return l.entry.session }

// Release must be called once.
func (l *Lease) Release() {
	p, e := l.pool, l.entry
	p.mu.Lock()
	defer p.mu.Unlock()
	if e.users--; e.users == 0 && p.entries[e.key] == e {
		e.since, e.place = time.Now(), p.idle.PushBack(e)
	}
}

// Get leases the key's session, and starts it with these facts if it is not open.
func (p *Pool) Get(ctx context.Context, key Key, facts map[string]any) (*Lease, error) {
	p.mu.Lock()
	e := p.take(key)
	p.mu.Unlock()
	if e != nil {
		return &Lease{ctx, p, e}, nil
	}
	// The session outlasts the request, and must not hold on to it.
	started, session, err := p.gate.Start(context.Background(), enforce.SessionConfig{
		ID: key.Session, Task: key.Task, Agent: key.Agent.ID, Role: key.Agent.Role, Level: key.Agent.Level, Facts: facts,
	})
	if err != nil {
		return nil, err
	}
	fresh := &entry{key: key, ctx: started, session: session, users: 1}
	p.change(func() (surplus []*entry) {
		switch e = p.take(key); {
		case e != nil:
			return []*entry{fresh}
		case p.entries == nil || len(p.entries) >= p.size && p.idle.Len() == 0:
			err = ErrFull
			return []*entry{fresh}
		case len(p.entries) >= p.size:
			surplus = append(surplus, p.remove(p.longestIdle()))
		}
		e, p.entries[key] = fresh, fresh
		return surplus
	})
	if err != nil {
		return nil, err
	}
	return &Lease{ctx, p, e}, nil
}

func (p *Pool) take(key Key) *entry {
	e := p.entries[key]
	if e != nil {
		if e.users++; e.users == 1 {
			p.idle.Remove(e.place)
		}
	}
	return e
}

func (p *Pool) longestIdle() *entry { return p.idle.Front().Value.(*entry) }

func (p *Pool) remove(e *entry) *entry {
	if delete(p.entries, e.key); e.users == 0 {
		p.idle.Remove(e.place)
	}
	return e
}

// change runs fn under the lock, and then closes the sessions that it returns.
func (p *Pool) change(fn func() []*entry) {
	p.mu.Lock()
	removed := fn()
	p.mu.Unlock()
	for _, e := range removed {
		p.close(e)
	}
}

func (p *Pool) close(e *entry) {
	if err := e.session.Close(); err != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.err = fmt.Errorf("closing session %q: %w", e.key.Session, err)
	}
}

func (p *Pool) sweep() {
	p.change(func() (stale []*entry) {
		for p.idle.Len() > 0 && time.Since(p.longestIdle().since) >= maxIdle {
			stale = append(stale, p.remove(p.longestIdle()))
		}
		if p.entries != nil {
			p.sweeper.Reset(maxIdle / 4)
		}
		return stale
	})
}

// Drop stops an owner's sessions at once, those in use too. It does no I/O.
func (p *Pool) Drop(owner string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, e := range p.entries {
		if key.Owner == owner {
			p.remove(e).session.Stop()
			p.dropping.Go(func() { p.close(e) })
		}
	}
}

// Close closes every session.
func (p *Pool) Close() error {
	p.change(func() (all []*entry) {
		for _, e := range p.entries {
			all = append(all, p.remove(e))
		}
		p.entries = nil
		p.sweeper.Stop()
		return all
	})
	p.dropping.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}
