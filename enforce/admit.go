package enforce

import (
	"github.com/stilegate/stilegate/enforce/internal/busy"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// admit finds the session and sets up the trial. It returns the parsed
// arguments, and whether there is anything to judge.
func (c *call) admit() (args map[string]any, ok bool) {
	a := &c.Action
	if a.Tool, a.Time = c.tool, c.recorded; a.Time.IsZero() {
		a.Time = c.gate.store.Now()
	}
	var argsErr error
	c.Given, args, argsErr = canon.Args(c.args)
	c.Judged = c.Given

	at := c.gate.presence(c.ctx)
	if at == nil {
		return nil, c.Tighten(guard.Session.Because("The call's context has no session: pass on the one that Gate.Start returns."))
	}
	c.session, a.Agent = at.session, at.session.agent
	if !c.gateIsReady() || !c.thawed() || !c.hasStanding() {
		return nil, false
	}
	if argsErr != nil {
		return nil, c.Tighten(guard.BadArgs(argsErr))
	}
	c.Witness, c.Facts, c.Live = c, at.facts, c.gate.live
	return args, c.recall(args)
}

// gateIsReady brings the call's view of the state and the policy up to date.
func (c *call) gateIsReady() bool {
	g := c.gate
	if g.attached {
		return c.Tighten(guard.Session.Because("The gate is attached to its state for people only, and runs no calls."))
	}
	if g.closed.Load() {
		return c.Fail("judge the call, since it is closed", busy.ErrClosed)
	}
	if err := g.log.err(); err != nil {
		return c.Fail("record its decision", err)
	}
	if err := c.sync(); err != nil {
		return c.Fail("reach its store", err)
	}
	if g.followed.Load() != g.promotions.Load() {
		if err := g.follow(c.ctx); err != nil {
			return c.Fail("take up the active version of its policy", err)
		}
	}
	c.Edition = g.inForce.Load()
	return true
}

// sync brings this process's view up to date. A named session may be open at
// another node too, so a call that may act on what it learned there takes no lag.
func (c *call) sync() error {
	if c.Edition.Learns && c.session.named && !c.askOnly {
		return c.gate.store.CatchUp(c.ctx)
	}
	return c.gate.store.Sync(c.ctx)
}

// thawed reports whether no freeze covers the call.
func (c *call) thawed() bool {
	denial, err := c.session.frozen(c.ctx)
	if err != nil {
		return c.Fail("tell who is frozen", err)
	}
	return denial == nil || c.Tighten(denial)
}

// hasStanding reports whether the session's grant holds. One whose role may do
// nothing is denied and still judged, since a rule may freeze it.
func (c *call) hasStanding() bool {
	var err error
	c.standing, err = c.session.standingUnder(c.ctx, c.Edition)
	c.Reach, c.Action.Agent = c.standing.Reach, c.standing.Agent
	denial := c.Reach.Denial
	if err != nil {
		if denial = guard.Of(err); denial.Rule == verdict.GuardFault {
			return c.Fail("check the session's grant", err)
		}
	}
	c.Tighten(denial)
	return c.Decision.Rule != verdict.GuardSession
}

// recall lends the action the session's memory, until release.
func (c *call) recall(args map[string]any) bool {
	known := &c.Action.Session
	known.ID, known.Task = c.session.id, c.session.task
	if err := c.session.memory.Fill(c.ctx, known, c.Edition.Remembered); err != nil {
		return c.Fail("read the session's memory", err)
	}
	c.filled, c.hash = true, canon.Hash(c.tool, args)
	return true
}

func (c *call) release() {
	if c.filled {
		c.filled = false
		c.session.memory.Done()
	}
}

// Examine implements [judge.Witness].
func (c *call) Examine(*judge.Trial) (hits []taint.Hit, err error) {
	if c.adapter != nil {
		err = c.adapter.examine(c)
	}
	if len(c.Action.Session.Labels) > 0 {
		hits = c.session.memory.Scan(c.Action.Args)
	}
	return hits, err
}

// Looping implements [judge.Witness].
func (c *call) Looping(*judge.Trial) bool {
	return c.session.memory.Looping(c.hash, c.Edition.Policy.LoopRepeats(), c.Action.Time)
}
