package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/registry"
	"github.com/stilegate/stilegate/verdict"
)

// versions is the part of a gate that follows the registry.
type versions struct {
	registry *registry.Registry
	active   *registry.Live // under swapping
	// The edition in force is the active version while followed has caught up.
	promotions, followed atomic.Uint64

	shadow    atomic.Pointer[shadow]
	shadowing sync.Mutex
}

var (
	// ErrNoPolicy says that there is no policy in the configuration, and no active version.
	ErrNoPolicy = errors.New("the gate needs a policy: set Config.Policy, or promote a version in its state")
	errGoverned = errors.New("the state has an active version, which only a promotion replaces")
)

// Registry returns the versions of the policy in the gate's state. Once one is
// active, every gate on that state enforces it, and no other.
func (g *Gate) Registry() *registry.Registry { return g.registry }

// checkPolicy refuses, before any state is made, a configuration that cannot go live.
func (c *Config) checkPolicy(ctx context.Context) error {
	if c.Policy != nil {
		return proveFit(ctx, c.Policy, c.Root)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, storeFile)); c.Store == nil && err != nil {
		return cmp.Or(c.storeKept(), ErrNoPolicy)
	}
	return nil
}

// openVersions puts the first policy in force, and keeps it current.
func (g *Gate) openVersions(ctx context.Context, secret secret) error {
	given := g.config.Policy
	if g.active = new(registry.Live); given != nil {
		first, err := g.newEdition(given)
		if err != nil {
			return err
		}
		g.inForce.Store(first)
	}
	if g.log.Log == nil {
		return nil
	}
	g.registry = registry.New(g.store, g.registryOptions(secret))
	wake := make(chan struct{}, 1)
	g.promotions.Store(1)
	unwatch := g.registry.Watch(func() { g.promotions.Add(1); signal(wake) }, func() { signal(wake) })
	watching, stop := context.WithCancel(context.Background())
	var watchers sync.WaitGroup
	g.closers = append(g.closers, func() error {
		unwatch()
		stop()
		watchers.Wait()
		return g.dropShadow()
	})

	switch err := g.takeUp(ctx); {
	case g.attached: // whatever is wrong with the versions, a person must be able to freeze
	case err != nil:
		return err
	case g.active.Seq == 0 && given == nil:
		return ErrNoPolicy
	case g.active.Seq == 0:
		if err := g.keeper.Publish(ctx, g.inForce.Load().roster, ""); err != nil {
			return err
		}
	case given != nil && given.ID() != g.Policy().ID():
		return fmt.Errorf(`the policy %.12s is refused: %w; to follow version %d, name no policy (on the command line, --policy "")`,
			given.ID().Hash, errGoverned, g.active.Number)
	}
	if g.followShadow(ctx) != nil {
		signal(wake)
	}
	watchers.Go(func() { g.watchRegistry(watching, wake) })
	if g.attached {
		return nil
	}
	watchers.Go(func() { g.upholdRoster(watching) })
	if !g.config.NoReload {
		watchers.Go(func() { g.watchFile(watching) })
	}
	return nil
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (g *Gate) registryOptions(secret secret) registry.Options {
	realm := secret.key("realm")
	return registry.Options{
		Realm:   fmt.Sprintf("state %x", realm[:8]),
		Test:    func(ctx context.Context, p *policy.Policy) error { return proveFit(ctx, p, g.config.Root) },
		Log:     g.log.event,
		Founder: g.checkFounder,
		Sync: func(ctx context.Context) error {
			err := errors.Join(g.follow(ctx), g.followShadow(ctx))
			if s := g.shadow.Load(); s != nil {
				err = errors.Join(err, s.flush(ctx))
			}
			return err
		},
	}
}

// watchRegistry takes up changes while no call asks for them.
func (g *Gate) watchRegistry(ctx context.Context, wake <-chan struct{}) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-retry:
		}
		if retry = nil; errors.Join(g.follow(ctx), g.followShadow(ctx)) != nil {
			retry = time.After(time.Second)
		}
	}
}

// current gives the call the active version. With nothing new it costs three loads.
func (c *Call) current() bool {
	if g := c.gate; g.followed.Load() != g.promotions.Load() {
		if err := g.follow(c.ctx); err != nil {
			return c.fail("take up the active version of its policy", err)
		}
	}
	c.edition = c.gate.inForce.Load()
	return true
}

// follow is takeUp for a running gate, which keeps its version if it refuses the next.
func (g *Gate) follow(ctx context.Context) error {
	err := g.takeUp(ctx)
	if errors.Is(err, registry.ErrRefused) {
		g.policyTrouble(verdict.Critical, err)
		return nil
	}
	return err
}

// takeUp puts the active version in force, with its people.
func (g *Gate) takeUp(ctx context.Context) error {
	g.swapping.Lock()
	defer g.swapping.Unlock()
	promotions := g.promotions.Load()
	if g.followed.Load() == promotions {
		return nil
	}
	next, err := g.registry.Follow(ctx, g.active)
	if err == nil && next.Seq > g.active.Seq {
		var e *edition
		if e, err = g.newEdition(next.Policy); err == nil {
			e.roster.Promotion = next.Seq
			err = g.keeper.Publish(ctx, e.roster, "")
		}
		if err == nil {
			g.active = next
			g.inForce.Store(e)
		}
	}
	if err == nil || errors.Is(err, registry.ErrRefused) {
		g.followed.Store(promotions)
	}
	return err
}
