package enforce

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/verdict"
)

// A request is a call as an adapter hands it to the pipeline.
type request struct {
	tool string
	args any

	recorded time.Time // instead of the clock
	stated   *facts    // instead of the session's
	awaited  string    // the id of the held call that the caller has waited for
	askOnly  bool      // judge, but spend and record nothing
	hashOnly bool      // keep a hash of the arguments beside the log, not the arguments
	adapter  preparer
	past     *past // in a replay, instead of the session's memory
}

// A preparer is an adapter with a step between judging and reserving a call
// that may run. It may estimate metered charges, or tighten the decision if it
// cannot do what was judged. Its error denies the call as a fault.
type preparer interface{ prepare(*Call) error }

// A Call is one call that the gate has let through. End it exactly once.
type Call struct {
	request
	gate    *Gate
	edition *edition
	session *Session
	standing

	caller context.Context
	ctx    context.Context
	flight *freeze.Flight
	cancel context.CancelFunc
	traced func(audit.Status)

	at            time.Time
	facts         *facts
	given, judged json.RawMessage // the arguments before and after conditions
	changed       bool
	first         *firstPass // if it was changed
	vetoed        bool       // by its adapter
	hash          uint64
	subject
	hits []hit
	escalation

	decision    verdict.Decision
	observed    *verdict.Decision // what would have been enforced, if the gate only observes
	ruled       ruling            // for the shadow, if there is one
	fault       error             // what kept the gate from judging or recording
	isolation   string            // how a command is confined, for the log
	charges     []verdict.Charge
	reservation budget.Reservation
	used        []budget.Use
	receipt     audit.Receipt

	filled bool // whether the action borrows the session's memory
	ended  atomic.Bool

	fewCharges [4]verdict.Charge
}

// Begin admits, judges, reserves for and records a call. If the call may run,
// act on [Call.Args] under [Call.Context], and then call [Call.End]. Otherwise
// the error is a [*Refusal], or the error of ctx if that had already ended.
//
// args is a map, a struct, or JSON text as a json.RawMessage, []byte or string.
// It must make a JSON object of at most 16 MiB and 200 levels.
func (g *Gate) Begin(ctx context.Context, tool string, args any) (*Call, error) {
	return g.begin(ctx, request{tool: tool, args: args})
}

func (g *Gate) begin(ctx context.Context, r request) (*Call, error) {
	c := &Call{request: r}
	if err := c.begin(ctx, g); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Call) begin(ctx context.Context, g *Gate) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for c.attempt(ctx, g); c.await(ctx); c.attempt(ctx, g) {
		again := c.request
		again.args, again.awaited = c.given, c.held.ID
		*c = Call{request: again}
	}
	if g.config.Tracer != nil {
		ctx = c.trace(ctx)
	}
	if !c.decision.Verdict.Runs() {
		// If this fails the reservation stays, which is the strict side.
		_ = c.reservation.Refund(ctx)
		return c.refusal()
	}
	c.flight = g.freezes.Fly(ctx, c.session.lineage)
	c.ctx = c.flight
	if terms := c.decision.Conditions; terms != nil && terms.Timeout > 0 {
		c.ctx, c.cancel = context.WithTimeout(c.ctx, terms.Timeout)
	}
	return nil
}

// attempt decides and records.
func (c *Call) attempt(ctx context.Context, g *Gate) {
	defer c.release()
	c.decide(ctx, g)
	c.guarded((*Call).record)
	if c.session != nil {
		c.session.recent.add(c)
	}
	if s := g.shadow.Load(); s != nil && c.ruled.Rule != "" && c.fault == nil {
		s.offer(c)
	}
}

// decide takes the call as far towards running as it may go. The caller must
// call release afterwards.
func (c *Call) decide(ctx context.Context, g *Gate) {
	c.caller, c.ctx, c.gate, c.edition = ctx, ctx, g, g.inForce.Load()
	c.decision.Verdict = verdict.Allow
	c.guarded(func(c *Call) {
		if !c.admit() {
			return
		}
		c.judge()
		c.applyConditions()
		c.vet()
		if g.shadow.Load() != nil {
			c.ruled = c.ruling()
		}
		if g.config.Observe {
			c.observe()
			return
		}
		c.impose()
		c.consult()
		c.reserve()
		c.hold()
	})
	c.decision.Policy = c.edition.policy.ID()
	if c.refused() {
		c.decision.Conditions = nil
	}
}

// guarded turns a panic in a step into a denial.
func (c *Call) guarded(step func(*Call)) {
	defer func() {
		if p := recover(); p != nil {
			c.fail("judge the call", fmt.Errorf("panic: %v", p))
		}
	}()
	step(c)
}

var errGateClosed = errors.New("the gate is closed")

// admit finds the session and builds the action. It reports whether there is
// anything to judge.
func (c *Call) admit() bool {
	if c.at = c.recorded; c.at.IsZero() {
		c.at = c.gate.store.Now()
	}
	var args map[string]any
	var argsErr error
	c.given, args, argsErr = canon.Args(c.args)
	c.judged = c.given

	if c.session = c.gate.Session(c.ctx); c.session == nil {
		return c.tighten(guardSession.because("The call's context has no session: pass on the one that Gate.Start returns."))
	}
	c.agent = c.session.agent
	if c.gate.attached {
		return c.tighten(guardSession.because("The gate is attached to its state for people only, and runs no calls."))
	}
	if c.gate.closed.Load() {
		return c.fail("judge the call, since it is closed", errGateClosed)
	}
	if err := c.gate.log.err(); err != nil {
		return c.fail("record its decision", err)
	}
	if err := c.sync(); err != nil {
		return c.fail("reach its store", err)
	}
	if !c.current() || !c.thawed() {
		return false
	}
	// An agent without standing is still judged, since a rule may freeze it.
	c.tighten(c.session.standing(c.ctx, c.edition, &c.standing))
	if c.decision.Rule == verdict.GuardSession {
		return false
	}
	if argsErr != nil {
		return c.tighten(badArgs(argsErr))
	}

	a := &c.action
	a.Tool, a.Agent, a.Time = c.tool, c.agent, c.at
	a.Session.ID, a.Session.Task = c.session.id, c.session.task
	if err := c.session.memory.Fill(c.ctx, &a.Session, c.edition.remembered); err != nil {
		return c.fail("read the session's memory", err)
	}
	c.filled = true
	c.hash = canon.Hash(c.tool, args)
	return c.setArgs(args)
}

// sync brings this process's view up to date. A named session may be open at
// another node too, so a call that may act on what it learned there takes no lag.
func (c *Call) sync() error {
	if c.edition.learns && c.session.named && !c.askOnly {
		return c.gate.store.CatchUp(c.ctx)
	}
	return c.gate.store.Sync(c.ctx)
}

// release gives the session's memory back.
func (c *Call) release() {
	if c.filled {
		c.filled = false
		c.session.memory.Done()
	}
}

// Args returns the bytes that were judged, after any conditions: act on these.
func (c *Call) Args() json.RawMessage { return c.judged }

// Context returns the context to act under. It ends with the call, at a
// timeout condition, and at a freeze.
func (c *Call) Context() context.Context { return c.ctx }

// Decision returns the decision that let the call through.
func (c *Call) Decision() verdict.Decision { return c.decision }
