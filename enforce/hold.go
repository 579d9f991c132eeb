package enforce

import (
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
