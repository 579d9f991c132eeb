package enforce

import (
	"bytes"
	"context"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

type waitKey struct{}

// WaitForApproval returns a context under which a held call waits for its
// answer, through any adapter, where it would otherwise return a [*Refusal] at
// once. If ctx ends first, the refusal is returned and the request stays.
func WaitForApproval(ctx context.Context) context.Context {
	return context.WithValue(ctx, waitKey{}, true)
}

// await waits while the call is held, if its caller wants that, and reports
// whether to judge it again.
func (c *call) await(ctx context.Context) bool {
	if c.Decision.Verdict != verdict.Escalate || c.held == nil || ctx.Value(waitKey{}) == nil {
		return false
	}
	c.announceWait()
	flight := c.gate.freezes.Fly(ctx, c.session.lineage)
	defer flight.Land()
	_, err := c.gate.Inbox().Wait(flight, c.held.ID)
	return ctx.Err() == nil && (err == nil || flight.Err() != nil)
}

// endWait denies a call whose caller has waited for a request that no longer
// stands for it, where asking again would not help, and reports whether it has.
func (c *call) endWait(awaited *approval.Held) bool {
	switch {
	case awaited.Act == c.asked.Act: // another caller took the answer
	case awaited.State == approval.Rejected || awaited.State == approval.Expired:
	case awaited.State == approval.Approved && c.Changed && !bytes.Equal(awaited.Args, c.Judged):
		c.held, c.Decision.Verdict = awaited, verdict.Deny
		c.Decision.Reason = "A rule's set condition now gives other arguments than those that were approved. Making the call again asks anew."
		return true
	default:
		return false
	}
	c.held = awaited
	c.takeAnswer()
	return true
}
