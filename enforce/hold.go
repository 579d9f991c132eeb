package enforce

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/wire"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An escalation is what a call that needs a person gathers on its way.
type escalation struct {
	needs    []policy.Approvers
	asked    *approval.Held // the call as it would be parked
	held     *approval.Held // the request that stands for it
	isNew    bool
	released bool
}

// need notes who must approve the call.
func (c *Call) need(approvers ...policy.Approvers) {
	for _, a := range approvers {
		if !slices.Contains(c.needs, a) {
			c.needs = append(c.needs, a)
		}
	}
}

// noteApprovers notes those of every rule that escalates the call as it stands.
func (c *Call) noteApprovers() {
	if c.decision.Verdict == verdict.Escalate {
		for _, a := range c.acts {
			c.need(c.edition.policy.Approvers(a.Action)...)
		}
	}
}

// consult looks for people's answer to an escalated call. It comes after
// judging, so that an approval lifts nothing but the escalation.
func (c *Call) consult() {
	if c.decision.Verdict != verdict.Escalate || c.gate.log.Log == nil {
		return // nobody could answer a dry run
	}
	var err error
	if c.asked, err = c.describe(); err == nil {
		c.held, err = c.gate.keeper.Peek(c.ctx, c.asked, c.edition.roster)
	}
	if err == nil && c.awaited != "" && (c.held == nil || c.held.ID != c.awaited) {
		var awaited *approval.Held
		if awaited, err = c.gate.Inbox().Get(c.ctx, c.awaited); err == nil && c.endWait(awaited) {
			return
		}
	}
	switch {
	case err != nil:
		c.fail("look for an approval", err)
	case c.held == nil:
	case c.held.State == approval.Approved:
		c.released, c.judged = true, c.held.Args
		c.decision.Verdict, c.decision.Reason = verdict.Allow, "Approved by "+voters(c.held)+"."
		if c.decision.Conditions != nil {
			c.decision.Verdict = verdict.Conditional
		}
	case c.askOnly || c.held.State == approval.Rejected:
		c.takeAnswer()
	}
}

// endWait denies a call whose caller has waited for a request that no longer
// stands for it, where asking again would not help, and reports whether it has.
func (c *Call) endWait(awaited *approval.Held) bool {
	switch {
	case awaited.Act == c.asked.Act: // another caller took the answer
	case awaited.State == approval.Rejected || awaited.State == approval.Expired:
	case awaited.State == approval.Approved && c.changed && !bytes.Equal(awaited.Args, c.judged):
		c.held, c.decision.Verdict = awaited, verdict.Deny
		c.decision.Reason = "A rule's set condition now gives other arguments than those that were approved. Making the call again asks anew."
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
func (c *Call) hold() {
	var err error
	switch {
	case c.asked == nil || c.askOnly || c.refused():
	case c.released:
		if err = c.gate.keeper.Use(c.ctx, c.held.ID, c.edition.roster); errors.Is(err, approval.ErrSpent) {
			c.held.State, err = approval.Used, nil
			c.takeAnswer()
		}
	default:
		if c.held, c.isNew, err = c.gate.keeper.Hold(c.ctx, c.asked, c.edition.roster); err == nil {
			c.takeAnswer()
		}
	}
	if err != nil {
		c.held = nil
		c.fail("keep the call for approval", err)
	}
}

// takeAnswer denies a call whose request has ended.
func (c *Call) takeAnswer() {
	switch h := c.held; h.State {
	case approval.Rejected:
		vote := h.Votes[len(h.Votes)-1]
		c.decision.Reason = strings.TrimSpace(fmt.Sprintf("Rejected by %s. %s", vote.By, vote.Reason))
	case approval.Expired:
		c.decision.Reason = "The request for approval has expired."
	case approval.Used:
		c.decision.Reason = "Its approval is gone: another try at the same call has used it, or it was withdrawn."
	default:
		return
	}
	c.decision.Verdict = verdict.Deny
}

func voters(h *approval.Held) string {
	var names []string
	for _, vote := range h.Votes {
		names = append(names, vote.By)
	}
	return strings.Join(names, ", ")
}

// describe returns the call as people are to see it.
func (c *Call) describe() (*approval.Held, error) {
	if c.noteApprovers(); len(c.needs) == 0 {
		c.need(policy.Approvers{Rule: c.decision.Rule, Count: 1})
	}
	s, d := c.session, &c.decision
	h := &approval.Held{
		Time: c.at.UTC(), Party: approval.Party{Agent: c.agent, Session: s.id}, Task: s.task,
		Tool: c.tool, Args: c.judged, Changed: c.changed,
		Rule: d.Rule, Reason: d.Reason, Severity: d.Severity, Policy: c.edition.policy.ID(),
		Labels: c.action.Session.Labels, Carried: c.action.Carried, Recent: s.recent.list(), Needs: c.needs,
	}
	for _, o := range s.lineage[1:] {
		h.Chain = append(h.Chain, approval.Party{Agent: verdict.Agent{ID: o.Agent, Role: o.Role}, Session: o.Session})
	}

	// Built-in tools count with what their arguments resolve to.
	act := []any{h.Policy.Name, c.agent.ID, c.agent.Role, h.Chain, h.Needs, c.tool, c.action.Args}
	for _, a := range c.acts {
		if a.step != nil {
			act = append(act, a.step.Args())
		}
	}
	if c.tool == verdict.HTTP { // a retry has new ids, and is sent with the ones that were approved
		for i, part := range act {
			if args, ok := part.(map[string]any); ok {
				act[i] = wire.Steady(args)
			}
		}
	}
	act = append(act, c.asker(h)...)
	mac := hmac.New(sha256.New, c.gate.actKey[:])
	err := json.NewEncoder(mac).Encode(act)
	h.Act = hex.EncodeToString(mac.Sum(nil))
	return h, err
}

// asker returns what tells apart the sessions that may not share a request. One
// without an id cannot be started again, so its request stands for any other
// that the gate cannot tell from it. The user's word is for one conversation.
func (c *Call) asker(h *approval.Held) []any {
	s := c.session
	var task string
	if s.task != s.id {
		task = s.task
	}
	if !s.named && !slices.ContainsFunc(c.needs, func(need policy.Approvers) bool { return need.User }) {
		return []any{task, c.agent.Level, c.fixedFacts().values, strings.Join(h.Labels, "\x00"), strings.Join(h.Carried, "\x00")}
	}
	if slices.ContainsFunc(c.needs, func(need policy.Approvers) bool { return need.Rule == verdict.GuardExposure }) {
		return []any{task, s.id, h.Labels}
	}
	return []any{task, s.id}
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
func (c *Call) await(ctx context.Context) bool {
	if c.decision.Verdict != verdict.Escalate || c.held == nil || ctx.Value(waitKey{}) == nil {
		return false
	}
	c.announceWait()
	flight := c.gate.freezes.Fly(ctx, c.session.lineage)
	defer flight.Land()
	_, err := c.gate.Inbox().Wait(flight, c.held.ID)
	return ctx.Err() == nil && (err == nil || flight.Err() != nil)
}
