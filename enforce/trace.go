package enforce

import (
	"context"
	"log/slog"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// A Tracer is told of each call once its decision is recorded, and has no say
// in it. If the call runs, it does so under the returned context, which must
// derive from ctx, and end is told how it ended. A panic in either loses the
// trace, and nothing else. Package otel makes one.
type Tracer func(ctx context.Context, call Traced) (_ context.Context, end func(audit.Status))

// Traced is what a [Tracer] learns of a call: no arguments, facts or result.
type Traced struct {
	// Decision is the one in the log. Its Conditions are left out.
	verdict.Decision
	// Runs says whether the call goes ahead, as any may where the gate only observes.
	Runs    bool
	Time    time.Time
	Tool    string
	Agent   verdict.Agent
	Session string
	Entry   audit.ID
}

// trace returns the context for the call to run under.
func (c *call) trace(ctx context.Context) context.Context {
	t := Traced{Decision: *c.logged(), Runs: c.Decision.Verdict.Runs(), Tool: c.publicTool(), Agent: c.Action.Agent, Entry: c.receipt.ID}
	t.Time = time.Now().Add(c.Action.Time.Sub(c.gate.store.Now())) // a fleet's clock is its database's
	if t.Conditions = nil; c.session != nil {
		t.Session = c.session.id
	}
	var traced context.Context
	shielded(func() { traced, c.traced = c.gate.config.Tracer(ctx, t) })
	if traced == nil {
		return ctx
	}
	return traced
}

// shielded keeps a tracer's panic from a call that is already recorded.
func shielded(tell func()) {
	defer func() {
		if p := recover(); p != nil {
			slog.Error("stilegate: the tracer panicked", "panic", p)
		}
	}()
	tell()
}
