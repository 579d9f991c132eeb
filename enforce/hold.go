package enforce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// An escalation is what a call that needs a person gathers on its way.
type escalation struct {
	asked    *approval.Held // the call as it would be parked
	held     *approval.Held // the request that stands for it
	isNew    bool
	released bool
}

// consult looks for people's answer to an escalated call. It comes after
// judging, so that an approval lifts nothing but the escalation.
func (c *call) consult() {
	if c.Decision.Verdict != verdict.Escalate || c.gate.dry() {
		return // nobody could answer a dry run
	}
	err := c.findRequest()
	if err == nil && c.held == nil && c.Changed {
		if err = c.findEarlierRequest(); c.Refused() {
			c.held = nil
			return
		}
	}
	if err == nil && c.awaited != "" && (c.held == nil || c.held.ID != c.awaited) {
		var awaited *approval.Held
		if awaited, err = c.gate.Inbox().Get(c.ctx, c.awaited); err == nil && c.endWait(awaited) {
			return
		}
	}
	switch {
	case err != nil:
		c.Fail("look for an approval", err)
	case c.held == nil:
	case c.held.State == approval.Approved:
		c.released, c.Judged = true, c.held.Args
		c.Decision.Reason = "Approved by " + voters(c.held) + "."
		c.Approve()
	case c.askOnly || c.held.State == approval.Rejected:
		c.takeAnswer()
	}
}

// findRequest looks for the request that stands for the call.
func (c *call) findRequest() (err error) {
	if c.asked, err = c.describe(); err == nil {
		c.held, err = c.gate.keeper.Peek(c.ctx, c.asked, c.Edition.Roster)
	}
	return err
}

// findEarlierRequest looks for one that differs only in the time at which
// conditions set its arguments, and then makes those the call's.
func (c *call) findEarlierRequest() error {
	at, err := c.gate.keeper.AskedAt(c.ctx, c.asked)
	if err != nil || at.IsZero() {
		return err
	}
	c.Backdate(c.ctx, at, func() bool {
		err = c.findRequest()
		return err == nil && c.held != nil
	})
	if !c.SetAt.IsZero() {
		c.vet()
	}
	if err != nil || c.Refused() {
		return err
	}
	return c.findRequest() // judging may have added to who must approve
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

// hold parks a call that still needs a person, or spends the approval of one
// that has its budget and is about to run.
func (c *call) hold() {
	var err error
	switch {
	case c.asked == nil || c.askOnly || c.Refused():
	case c.released:
		if err = c.gate.keeper.Use(c.ctx, c.held.ID, c.Edition.Roster); errors.Is(err, approval.ErrSpent) {
			c.held.State, err = approval.Used, nil
			c.takeAnswer()
		}
	default:
		if c.held, c.isNew, err = c.gate.keeper.Hold(c.ctx, c.asked, c.Edition.Roster); err == nil {
			c.takeAnswer()
		}
	}
	if errors.Is(err, approval.ErrFull) {
		c.held, c.Decision.Verdict = nil, verdict.Deny
		c.Decision.Reason = fmt.Sprintf("It needs a person's approval, but %v. Make the call again once some are answered.", approval.ErrFull)
	} else if err != nil {
		c.held = nil
		c.Fail("keep the call for approval", err)
	}
}

// takeAnswer denies a call whose request has ended.
func (c *call) takeAnswer() {
	switch h := c.held; h.State {
	case approval.Rejected:
		vote := h.Votes[len(h.Votes)-1]
		c.Decision.Reason = strings.TrimSpace(fmt.Sprintf("Rejected by %s. %s", vote.By, vote.Reason))
	case approval.Expired:
		c.Decision.Reason = "The request for approval has expired."
	case approval.Used:
		c.Decision.Reason = "Its approval is gone: another try at the same call has used it, or it was withdrawn."
	default:
		return
	}
	c.Decision.Verdict = verdict.Deny
}

func voters(h *approval.Held) string {
	var names []string
	for _, vote := range h.Votes {
		names = append(names, vote.By)
	}
	return strings.Join(names, ", ")
}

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
