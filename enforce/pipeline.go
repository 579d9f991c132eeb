package enforce

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/shadow"
	"github.com/stilegate/stilegate/verdict"
)

// A request is a call as an adapter hands it to the pipeline.
type request struct {
	tool string
	args any

	adapter  adapter
	hooks    []Hook
	recorded time.Time // instead of the clock
	awaited  string    // the id of the held call that the caller has waited for
	askOnly  bool      // judge, but spend and record nothing
	hashOnly bool      // keep a hash of the arguments beside the log, not the arguments
	sentTo   string    // see destination
}

// An adapter is what will act on a call, where that takes more than its bytes.
type adapter interface {
	// examine sees c.Action.Args before they are judged. Its error refuses them.
	examine(c *call) error
	// prepare comes between judging and reserving a call that may run. It may
	// estimate metered charges, or tighten the decision if it cannot do what was
	// judged. Its error denies the call as a fault.
	prepare(c *call) error
}

// asGiven is the examine of an adapter whose arguments need nothing.
type asGiven struct{}

func (asGiven) examine(*call) error { return nil }

// A call is a request on its way through the pipeline.
type call struct {
	request
	judge.Trial
	gate     *Gate
	session  *Session
	standing *standing
	hash     uint64 // of the tool and its arguments, for the loop guard
	filled   bool   // whether the action borrows the session's memory

	escalation
	vetoed      bool              // by its adapter or a hook
	misfit      bool              // whether Fault is a hook's word on the arguments, and so for the model
	observed    *verdict.Decision // what would have been enforced, if the gate only observes
	ruled       shadow.Ruling     // if there is a shadow
	reservation budget.Reservation
	public      string // see publicTool
	receipt     audit.Receipt

	caller  context.Context
	ctx     context.Context
	flight  *freeze.Flight
	cancel  context.CancelFunc
	traced  func(audit.Status)
	used    usage
	ended   atomic.Bool
	counted bool // among the gate's calls, which Close waits for
}

// begin is for a call that outlives its adapter's function, and so cannot be pooled.
func (g *Gate) begin(ctx context.Context, r request) (*call, error) {
	c := &call{request: r}
	if err := c.begin(ctx, g); err != nil {
		return nil, err
	}
	return c, nil
}

// begin takes the call up to its act. Unless it returns an error, call end.
// The steps are in admit.go, package judge, hold.go, spend.go and record.go; end is in settle.go.
func (c *call) begin(ctx context.Context, g *Gate) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if g.calls.Enter() == nil { // or else admit refuses the call
		defer func() {
			if c.counted = c.flight != nil; !c.counted {
				g.calls.Leave()
			}
		}()
	}
	c.attempt(ctx, g)
	for c.await(ctx) {
		again := c.request
		again.args, again.awaited = c.Given, c.held.ID
		*c = call{request: again}
		c.attempt(ctx, g)
	}
	if g.config.Tracer != nil {
		ctx = c.trace(ctx)
	}
	if !c.Decision.Verdict.Runs() {
		// If this fails the reservation stays, which is the strict side.
		_ = c.reservation.Refund(ctx)
		return c.refusal()
	}
	c.flight = g.freezes.Fly(ctx, c.session.lineage)
	c.ctx = c.flight
	if terms := c.Decision.Conditions; terms != nil && terms.Timeout > 0 {
		c.ctx, c.cancel = context.WithTimeout(c.ctx, terms.Timeout)
	}
	return nil
}

// attempt decides and records.
func (c *call) attempt(ctx context.Context, g *Gate) {
	defer c.release()
	c.decide(ctx, g)
	c.Guarded(c.record)
	c.noteRecent()
	c.offerToShadow()
}

// decide takes the call as far towards running as it may go. The caller must
// call release afterwards.
func (c *call) decide(ctx context.Context, g *Gate) {
	c.caller, c.ctx, c.gate, c.Edition = ctx, ctx, g, g.inForce.Load()
	c.Run(func() {
		args, admitted := c.admit()
		if !admitted || !c.Judge(ctx, args) {
			return
		}
		c.vet()
		if g.shadows.Current() != nil {
			c.ruled = shadow.RulingOf(&c.Trial)
		}
		if g.config.Observe {
			c.observe()
			return
		}
		c.impose()  // a freeze
		c.consult() // people's answer
		c.reserve() // budgets
		c.hold()    // for people, or use their approval
	})
}

func (c *call) noteRecent() {
	args := c.Judged
	if c.hashOnly {
		args = nil
	}
	if c.session != nil {
		c.session.recent.Add(c.Action.Time, c.tool, args, c.Decision.Verdict)
	}
}

func (c *call) offerToShadow() {
	if s := c.gate.shadows.Current(); s != nil && c.ruled.Rule != "" && c.Fault == nil {
		s.Offer(&c.Trial, &shadow.Call{
			Ruling: c.ruled, Entry: c.receipt.ID, Tool: c.publicTool(), Grant: c.standing, Memory: c.session.memory, Hash: c.hash,
		})
	}
}
