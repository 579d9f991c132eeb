package server

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/store"
)

// A caller is a credential that is in use.
type caller struct {
	Credential
	own    pool.Key
	facts  map[string]any
	rate   *rate.Limiter
	expiry *time.Timer
	gone   atomic.Bool
}

// callers keeps the good credentials that have been shown, until the store says
// that they have changed.
type callers struct {
	store   store.Store
	rate    int
	ended   func(id string)
	unwatch func()

	mu      sync.RWMutex
	known   map[string]*caller
	changes int
}

func watchCallers(s store.Store, rate int, ended func(id string)) *callers {
	cs := &callers{store: s, rate: rate, ended: ended, known: map[string]*caller{}}
	cs.unwatch = s.Watch(credentialPrefix, func(key string) { cs.forget(strings.TrimPrefix(key, credentialPrefix)) })
	return cs
}

// forget ends a credential and its sessions, since one changes only by ending.
// That stops a call which is waiting for approval too. With "", any may have
// ended, and each is read again.
func (cs *callers) forget(id string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.changes++
	if id != "" {
		if c := cs.known[id]; c != nil {
			c.expiry.Stop()
			c.gone.Store(true)
			delete(cs.known, id)
			cs.ended(id)
		}
		return
	}
	for _, c := range cs.known {
		c.expiry.Stop()
		go func() {
			if _, err := cs.find(context.Background(), c.ID); err != nil {
				c.gone.Store(true)
				cs.ended(c.ID)
			}
		}()
	}
	clear(cs.known)
}

func (cs *callers) find(ctx context.Context, id string) (*caller, error) {
	if err := cs.store.Sync(ctx); err != nil {
		return nil, err
	}
	cs.mu.RLock()
	c, changes := cs.known[id], cs.changes
	cs.mu.RUnlock()
	if c == nil {
		return cs.load(ctx, id, changes)
	}
	if cs.store.Now().After(c.Expires) {
		return nil, errNoCredential
	}
	return c, nil
}

func (cs *callers) load(ctx context.Context, id string, changes int) (*caller, error) {
	c := &caller{rate: rate.NewLimiter(rate.Limit(cs.rate), cs.rate)}
	err := cs.store.View(ctx, func(r store.Reader) (err error) {
		c.Credential, err = loadCredential(r, id)
		return err
	})
	if err != nil {
		return nil, err
	}
	if cs.store.Now().After(c.Expires) {
		return nil, errNoCredential
	}
	c.own = pool.Key{Owner: id, Session: c.Session, Task: c.Task, Agent: c.Agent}
	if c.facts, err = c.Credential.facts(); err != nil {
		return nil, err
	}
	cs.mu.Lock()
	// What was read before a change may already be out of date.
	if cs.changes == changes && cs.known != nil && cs.known[id] == nil {
		c.expiry = time.AfterFunc(c.Expires.Sub(cs.store.Now()), func() { cs.forget(id) })
		cs.known[id] = c
	}
	closed := cs.known == nil
	cs.mu.Unlock()
	if closed {
		return nil, store.ErrClosed
	}
	return cs.find(ctx, id)
}

func (cs *callers) close() {
	cs.unwatch()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.known {
		c.expiry.Stop()
	}
	cs.known = nil
}
