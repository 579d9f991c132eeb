package enforce

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A Refusal is the error for a call that did not run. Its text says which rule
// decided and why, and is meant to be shown to the model.
type Refusal struct {
	verdict.Decision
	Tool string
	// ID names the held call, if there is one. While the verdict is escalate,
	// make the same call again once it is approved.
	ID string
	// Needs says who must approve a held call.
	Needs []policy.Approvers
	// Entry is the decision's id in the log, or zero if it could not be logged.
	Entry audit.ID

	cause    error
	misfit   bool // whether cause is a hook's word on the arguments
	answered bool // by the user
}

func (c *call) refusal() *Refusal {
	r := &Refusal{Decision: c.Decision, Tool: c.publicTool(), Entry: c.receipt.ID, cause: c.Fault, misfit: c.misfit}
	if !c.misfit {
		c.gate.tellHost(c.Fault)
	}
	if c.held != nil {
		r.ID, r.Needs, r.answered = c.held.ID, c.held.Needs, !c.held.AsksUser()
	}
	return r
}

// Held reports whether the call waits for people. Once [approval.Inbox.Wait]
// returns for its ID, the same call runs, or is denied with their reason.
func (r *Refusal) Held() bool { return r.Verdict == verdict.Escalate && r.ID != "" }

// AsksUser reports whether the call still waits for the person in the conversation.
// Ask them, and report what they say to [approval.Inbox.Answer].
func (r *Refusal) AsksUser() bool {
	return r.Verdict == verdict.Escalate && !r.answered && slices.ContainsFunc(r.Needs, func(need policy.Approvers) bool { return need.User })
}

// Error says what was refused, by which rule, and why.
func (r *Refusal) Error() string {
	tool := r.Tool
	if tool == "" || strings.ContainsFunc(tool, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }) {
		tool = strconv.Quote(tool)
	}
	outcome := "denied"
	if r.Verdict == verdict.Escalate {
		outcome = "needs a person's approval"
	}
	text := fmt.Sprintf("%s %s (%s): %s", tool, outcome, r.Rule, r.Reason)
	if r.Held() {
		text += fmt.Sprintf(" It is held as %s for %s: once it is approved, make exactly the same call again.", r.ID, approval.Describe(r.Needs))
	}
	if r.misfit {
		return text + " (" + r.cause.Error() + ")"
	}
	return text + gist(r.cause)
}

// Unwrap returns the fault that kept the gate from judging or recording the
// call, if there was one. The refusal's text has only its gist, since it can name
// the gate's files; the gate writes all of it to log/slog.
func (r *Refusal) Unwrap() error { return r.cause }

// refusal logs an error that refuses a session, a handoff or a result, and
// returns it as a [*Refusal]. It returns any other error as it is.
func (s *Session) refusal(what string, err error) error {
	if err == nil {
		return nil
	}
	d := *guard.Of(err)
	if d.Rule == verdict.GuardFault {
		return err
	}
	if s.sender != nil && what == "session" {
		what = "handoff"
	}
	d.Policy = s.gate.Policy().ID()
	body := struct {
		Of     string `json:"of"`
		Parent string `json:"parent,omitempty"`
		verdict.Decision
	}{what, s.parent, d}
	event := &audit.Event{Kind: "refusal", Agent: s.agent, Session: s.id, Task: s.task, Body: body, Behind: s.gate.config.Buffered}
	warning := alert.Alert{Kind: alert.Decision, Severity: d.Severity, Agent: s.agent, Session: s.id, Resource: what, Rule: d.Rule, Text: "deny: " + d.Reason}
	cause := s.gate.alarm(event, &warning)
	s.gate.tellHost(cause)
	return &Refusal{Decision: d, Tool: what, cause: cause}
}
