package enforce

import (
	"context"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/reload"
	"github.com/stilegate/stilegate/policy"
)

// Policy returns the policy in force.
func (g *Gate) Policy() *policy.Policy { return g.inForce.Load().Policy }

// SetPolicy runs a policy's tests and, if they pass, logs it and puts it in
// force in one step. A call keeps the policy that it began under until it ends.
// It fails once the state has an active version, and on a gate from [Attach].
func (g *Gate) SetPolicy(ctx context.Context, p *policy.Policy) error {
	return g.replacePolicy(ctx, nil, p)
}

// replacePolicy is SetPolicy, provided that old, if it is given, is still in force.
func (g *Gate) replacePolicy(ctx context.Context, old, p *policy.Policy) error {
	if g.attached {
		return errors.New("the gate is attached to its state for people only, and puts no policy in force")
	}
	if err := proveFit(ctx, p, g.config.Root); err != nil {
		return err
	}
	next, err := g.newEdition(p)
	if err != nil {
		return err
	}
	if err := g.steps.Enter(); err != nil {
		return err
	}
	defer g.steps.Leave()
	g.swapping.Lock()
	defer g.swapping.Unlock()
	if old != nil && old != g.Policy() {
		return reload.ErrReplaced
	}
	if g.active.Seq > 0 {
		return errGoverned
	}
	err = g.log.event(&audit.Event{Kind: "policy", Body: p.ID(), Behind: g.config.Buffered})
	if err == nil {
		err = g.keeper.Publish(ctx, next.Roster, g.Policy().ID().Name)
	}
	if err != nil {
		return fmt.Errorf("the new policy is not in force: %w", err)
	}
	g.inForce.Store(next)
	return nil
}

// newEdition goes on guarding the files of the policies before p.
func (g *Gate) newEdition(p *policy.Policy) (*edition.Edition, error) {
	site := edition.Site{Resolver: g.resolver, Unconfined: g.config.Unconfined}
	if earlier := g.inForce.Load(); earlier != nil {
		site = earlier.Site
	}
	if err := site.Guard(p, g.config.ownFiles()...); err != nil {
		return nil, err
	}
	return edition.New(p, site)
}

// upholdRoster keeps the gate's people in force for as long as it enforces their policy.
func (g *Gate) upholdRoster(ctx context.Context) {
	g.keeper.Uphold(ctx, func() (bool, error) {
		g.swapping.Lock()
		defer g.swapping.Unlock()
		return g.keeper.Renew(ctx, g.inForce.Load().Roster)
	})
}
