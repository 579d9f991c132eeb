package enforce

import (
	"errors"
	"net"
	"strconv"

	"github.com/stilegate/stilegate/enforce/internal/dial"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// connect dials the host and port of an http call that was let through. If it
// fails, end the call with endUnanswered.
func (c *call) connect() (net.Conn, error) {
	step := c.Acts[0].Step
	dialer := dial.Dialer{Listed: c.ListsExactly(step.Host, step.Port)}
	return dialer.DialContext(c.ctx, "tcp", net.JoinHostPort(step.Host, strconv.Itoa(step.Port)))
}

// endUnanswered ends an http call that failed with cause, and returns the error
// for its caller. A call that never connected costs nothing.
func (c *call) endUnanswered(cause error, connected bool) error {
	o := outcome{err: cause, unknown: true}
	switch {
	case errors.Is(cause, dial.ErrNotPublic):
		cause = c.overrule(guard.NotPublic())
	case errors.Is(cause, dial.ErrDiverted):
		cause = c.overrule(guard.Address.Because("The base transport's dialer connected to another address than the one that the gate checked."))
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
func (c *call) overrule(d *verdict.Decision) *Refusal {
	later := c.addendum(c.tool, c.Given, d)
	later.hashOnly, later.Facts, later.Judged, later.Changed = c.hashOnly, c.Facts, c.Judged, c.Changed
	later.Guarded(later.record)
	return later.refusal()
}
