package enforce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/verdict"
)

// ErrFrozen is the [context.Cause] of a running call's context when a freeze ends it.
var ErrFrozen = errors.New("frozen until a person lifts it")

type frozenError struct{ *verdict.Frozen }

func (e frozenError) Error() string { return fmt.Sprintf("%s is %s", e.Frozen, ErrFrozen) }

func (e frozenError) Unwrap() error { return ErrFrozen }

// frozen returns the denial for a session that a freeze covers, or nil.
func (s *Session) frozen(ctx context.Context) (*verdict.Decision, error) {
	f, err := s.gate.freezes.Covering(ctx, s.lineage)
	if f == nil {
		return nil, err
	}
	return guard.Frozen.Because("Nothing runs: " + frozenError{f}.Error() + "."), nil
}

// impose carries out a freeze verdict.
func (c *call) impose() {
	d := &c.Decision
	if d.Verdict != verdict.Freeze || c.askOnly {
		return
	}
	name := freeze.NameOf(&c.session.lineage[0], d.Freezes)
	err := c.gate.steps.Do(func() error {
		_, err := c.gate.freeze(c.ctx, &verdict.Frozen{Extent: d.Freezes, Name: name, Reason: d.Reason, By: "rule " + d.Rule})
		return err
	})
	if err != nil {
		c.Fail("store the freeze", err)
	}
}

// Freeze stops every call of whom f names, and of all that they handed work
// to, until a person lifts it. It needs no key, so a watchdog can call it.
// Every process that shares the state refuses their next call (across a network,
// once it has heard: see [store.Store]), and ends the contexts of those in
// flight, which kills their commands.
func (g *Gate) Freeze(ctx context.Context, f verdict.Frozen) error {
	if f.Extent > verdict.PerFleet || (f.Name == "") != (f.Extent == verdict.PerFleet) {
		return errors.New("a freeze names one session, task, agent or role, or covers the fleet and names nobody")
	}
	return g.steps.Do(func() error {
		receipt, err := g.freeze(ctx, &f)
		g.alertFreeze(&f, receipt)
		return err
	})
}

func (g *Gate) freeze(ctx context.Context, f *verdict.Frozen) (receipt audit.Receipt, err error) {
	f.Time = g.store.Now().UTC()
	stored := g.freezes.Add(ctx, f)
	if !g.dry() {
		receipt, err = g.log.Event(&audit.Event{Kind: audit.KindFreeze, Time: f.Time, Body: f}, nil)
	}
	return receipt, errors.Join(stored, err)
}

// Frozen returns the freezes in force, oldest first.
func (g *Gate) Frozen(ctx context.Context) ([]verdict.Frozen, error) { return g.freezes.List(ctx) }

// Unfreeze lifts the freeze of that extent and name, and no other. The key must
// be one of the policy's people. It may be nil in a policy without people,
// unless a role runs commands outside the sandbox.
func (g *Gate) Unfreeze(ctx context.Context, extent verdict.Extent, name string, key *person.Key) error {
	all, err := g.Frozen(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(all, func(f verdict.Frozen) bool { return f.Extent == extent && f.Name == name })
	if at < 0 {
		return fmt.Errorf("%s has no freeze of its own", verdict.Frozen{Extent: extent, Name: name})
	}
	lift := struct {
		Frozen    verdict.Frozen    `json:"frozen"`
		By        string            `json:"by"`
		Statement string            `json:"statement"`
		Signature *person.Signature `json:"signature,omitempty"`
	}{Frozen: all[at], Statement: fmt.Sprint(all[at], " ", all[at].Time.Format(time.RFC3339Nano))}
	if lift.By, err = g.Inbox().Who(ctx, key); err != nil {
		return err
	}
	if key != nil {
		if lift.Signature, err = key.Sign("unfreeze", []byte(lift.Statement)); err != nil {
			return err
		}
	}
	return g.steps.Do(func() error {
		if err := g.log.event(&audit.Event{Kind: "unfreeze", Body: lift}); err != nil {
			return err
		}
		return g.freezes.Lift(ctx, &all[at])
	})
}
