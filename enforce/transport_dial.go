package enforce

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/stilegate/stilegate/enforce/internal/dial"
	"github.com/stilegate/stilegate/verdict"
)

// connect dials the host and port of an http call that was let through. If it
// fails, end the call with endUnanswered.
func (c *Call) connect() (net.Conn, error) {
	step := c.acts[0].step
	dialer := dial.Dialer{Listed: c.listsExactly(step.Host, step.Port)}
	return dialer.DialContext(c.ctx, "tcp", net.JoinHostPort(step.Host, strconv.Itoa(step.Port)))
}

// endUnanswered ends an http call that failed with cause, and returns the error
// for its caller. A call that never connected costs nothing.
func (c *Call) endUnanswered(cause error, connected bool) error {
	o := outcome{err: cause, unknown: true}
	switch {
	case errors.Is(cause, dial.ErrNotPublic):
		cause = c.overrule(notPublic())
	case errors.Is(cause, dial.ErrDiverted):
		cause = c.overrule(guardAddress.because("The base transport's dialer connected to another address than the one that the gate checked."))
	}
	if !connected {
		o.err, o.nothing = NoEffect(cause), true
	}
	if _, err := c.end(&o); errors.Is(err, ErrRan) {
		return err
	}
	return cause
}

// overrule logs a second decision, which stops a call that was let through.
func (c *Call) overrule(d *verdict.Decision) *Refusal {
	again := &Call{
		request: request{tool: c.tool, hashOnly: c.hashOnly}, at: c.gate.store.Now(), ctx: context.WithoutCancel(c.caller),
		gate: c.gate, edition: c.edition, session: c.session, standing: c.standing, facts: c.facts,
		given: c.given, judged: c.judged, changed: c.changed, decision: *d,
	}
	again.decision.Policy = c.decision.Policy
	again.guarded((*Call).record)
	return again.refusal()
}
