package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/bell"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/shadow"
	"github.com/stilegate/stilegate/identity/person"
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

	shadows shadow.Follower
}

var (
	// ErrNoPolicy says that there is no policy in the configuration, and no active version.
	ErrNoPolicy = errors.New("the gate needs a policy: set Config.Policy, or promote a version in its state")
	errGoverned = errors.New("the state has an active version, which only a promotion replaces")
)

// Registry returns the versions of the policy in the gate's state. Once one is
// active, every gate on that state enforces it, and no other.
func (g *Gate) Registry() *registry.Registry { return g.registry }

// openVersions puts the first policy in force, and keeps it current.
func (g *Gate) openVersions(ctx context.Context) error {
	given := g.config.Policy
	if g.active = new(registry.Live); given != nil {
		first, err := g.newEdition(given)
		if err != nil {
			return err
		}
		g.inForce.Store(first)
	}
	if g.dry() {
		return nil
	}
	realm := g.secret.Key("realm")
	g.registry = registry.New(g.store, registry.Options{
		Realm:   fmt.Sprintf("state %x", realm[:8]),
		Test:    func(ctx context.Context, p *policy.Policy) error { return proveFit(ctx, p, g.config.Root) },
		Log:     g.log.event,
		Step:    g.steps.Do,
		Founder: g.checkFounder,
		Sync:    func(ctx context.Context) error { return errors.Join(g.followAll(ctx), g.shadows.Flush(ctx)) },
	})
	g.shadows = shadow.Follower{Registry: g.registry, Edition: g.newEdition, Live: g.live, Log: g.log.event}
	changed := bell.New()
	g.promotions.Store(1)
	unwatch := g.registry.Watch(func() { g.promotions.Add(1); changed.Ring() }, changed.Ring)
	g.closers = append(g.closers, g.shadows.Close, func() error { unwatch(); return nil })

	switch err := g.takeUp(ctx); {
	case g.attached: // whatever is wrong with the versions, a person must be able to freeze
	case err != nil:
		return err
	case g.active.Seq == 0 && given == nil:
		return ErrNoPolicy
	case g.active.Seq == 0:
		if err := g.keeper.Publish(ctx, g.inForce.Load().Roster, ""); err != nil {
			return err
		}
	case given != nil && given.ID() != g.Policy().ID():
		return fmt.Errorf(`the policy %.12s is refused: %w; to follow version %d, name no policy (on the command line, --policy "")`,
			given.ID().Hash, errGoverned, g.active.Number)
	}
	if !g.attached && g.shadows.Follow(ctx) != nil {
		changed.Ring()
	}
	// Changes are taken up even while no call asks for them.
	g.watch(func(ctx context.Context) { changed.Serve(ctx, time.Second, g.followAll) })
	return nil
}

func (g *Gate) followAll(ctx context.Context) error {
	if g.attached {
		return g.follow(ctx)
	}
	return errors.Join(g.follow(ctx), g.shadows.Follow(ctx))
}

// follow is takeUp for a running gate, which keeps its version if it refuses the next.
func (g *Gate) follow(ctx context.Context) error {
	err := g.takeUp(ctx)
	if errors.Is(err, registry.ErrRefused) {
		g.alertPolicy(verdict.Critical, err)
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
		var e *edition.Edition
		if e, err = g.newEdition(next.Policy); err == nil {
			e.Roster.Promotion = next.Seq
			err = g.keeper.Publish(ctx, e.Roster, "")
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

// checkFounder refuses a first version by a stranger to the people in force.
func (g *Gate) checkFounder(ctx context.Context, publicKey string) error {
	rosters, err := g.Inbox().Rosters(ctx)
	if err != nil || len(rosters) == 0 {
		return err
	}
	for _, roster := range rosters {
		if slices.ContainsFunc(roster.People, func(p policy.Person) bool { return person.SameKey(p.Key, publicKey) }) {
			return nil
		}
	}
	return fmt.Errorf("a first version is by one of the people of policy %s, which is in force, and its author's key is none of theirs: list the author there first", rosters[0].Policy)
}
