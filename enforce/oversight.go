package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// oversight is the part of a gate through which people stay in charge.
type oversight struct {
	keeper  *approval.Keeper
	actKey  [32]byte
	freezes *freeze.Board
}

const defaultHoldFor = 24 * time.Hour

func (g *Gate) openOversight(secret secret) {
	g.keeper = approval.NewKeeper(g.store, cmp.Or(max(g.config.HoldFor, 0), defaultHoldFor), g.log.event)
	g.actKey = secret.key("approval")
	g.freezes = freeze.Open(g.store, secret.key("freeze"), func(f *verdict.Frozen) error { return frozenError{f} })
	g.closers = append(g.closers, g.freezes.Close)
}

// Inbox returns the held calls of every process that shares the gate's state.
func (g *Gate) Inbox() *approval.Inbox { return g.keeper.Inbox() }

// rosterOf returns who may decide under p.
func (g *Gate) rosterOf(p *policy.Policy) *approval.Roster {
	// A tool that is judged as exec runs its command itself.
	elsewhere := slices.ContainsFunc(p.ToolNames(), func(name string) bool {
		builtin, _ := p.Tool(name).As()
		return builtin == verdict.Exec
	})
	unconfined := elsewhere || g.config.Unconfined
	if roles := p.Roles(); len(roles) > 0 {
		outside := unconfined
		unconfined = slices.ContainsFunc(roles, func(name string) bool {
			r, _ := p.Role(name)
			return len(r.Scope.Commands) > 0 && (outside || r.Sandbox == "none")
		})
	}
	return &approval.Roster{Policy: p.ID().Name, People: p.People(), Unconfined: unconfined}
}

// upholdRoster keeps the gate's people in force for as long as it enforces their policy.
func (g *Gate) upholdRoster(ctx context.Context) {
	g.keeper.Uphold(ctx, func() (bool, error) {
		g.swapping.Lock()
		defer g.swapping.Unlock()
		return g.keeper.Renew(ctx, g.inForce.Load().roster)
	})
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

var errAttached = errors.New("the gate is attached to its state for people only, and puts no policy in force")

// Attach opens a gate's state for those who oversee it: to decide held calls,
// freeze, and read budgets. Unlike [Open] it needs no policy, and one that it is
// given does not go live: it names no people, and the gate refuses every call.
func Attach(ctx context.Context, config Config) (_ *Gate, err error) {
	if config.Policy == nil {
		if config.Policy, err = policy.Compile([]byte("name: none")); err != nil {
			return nil, err
		}
	}
	g := &Gate{config: config, attached: true}
	g.config.Dir = cmp.Or(config.Dir, defaultDir)
	return g.open(ctx, g.openState)
}
