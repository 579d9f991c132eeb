package enforce

import (
	"context"
	"fmt"
	"net"

	"github.com/stilegate/stilegate/enforce/internal/command"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// A connection is the adapter for what a command asks of its proxy.
type connection struct{ asGiven }

func (connection) prepare(c *call) error {
	c.AllowConditionsOn() // the gate does not write the request
	return nil
}

// dial judges a connection as an http call of the command's session, and opens it.
func (r *run) dial(ctx context.Context, method, url string) (net.Conn, error) {
	c, err := r.call.gate.begin(ctx, request{
		tool: verdict.HTTP, args: map[string]any{"method": method, "url": url}, adapter: connection{},
	})
	if err != nil {
		return nil, err
	}
	conn, err := c.connect()
	if err != nil {
		return nil, c.endUnanswered(err, false)
	}
	if deadline, ok := c.ctx.Deadline(); ok {
		err = conn.SetDeadline(deadline)
	}
	// The call ends here, so that its labels are stored before anything is received.
	if _, err = c.end(&outcome{err: NoEffect(err), unknown: true}); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// logBlock records what the sandbox refused as a denial of the nearest tool.
func (r *run) logBlock(b sandbox.Block) {
	tool, args, what := command.Describe(b)
	c := r.call.addendum(tool, args, guard.Sandbox.Because(fmt.Sprintf("The sandbox refused %s, in the command of decision %s.", what, r.call.receipt.ID)))
	if c.Guarded(c.record); c.Fault != nil {
		r.kill(c.gate.fault(c.Fault, "the command was killed, since the gate could not record what its sandbox refused"))
	}
}
