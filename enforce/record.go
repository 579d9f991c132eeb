package enforce

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// record logs the decision, with all that is needed to judge the call again
// kept beside it.
func (c *call) record() {
	if c.gate.dry() {
		return
	}
	log, d := c.gate.log, c.logged()
	entry := audit.Decision{
		Time: c.Action.Time, Agent: c.Action.Agent, Tool: c.publicTool(),
		Verdict: d.Verdict, Rule: d.Rule, Reason: d.Reason, Severity: d.Severity, Category: d.Category, Policy: d.Policy,
		Labels: c.Action.Session.Labels, Carried: c.Action.Carried,
		Conditions: trail.ConditionNames(d.Conditions), Isolation: c.Isolation, Observed: d == c.observed,
	}
	if s := c.session; s != nil {
		entry.Session, entry.Task, entry.Parent = s.id, s.task, s.parent
	}
	if c.Reach != nil {
		entry.Grant = c.Reach.Grant
	}
	if c.held != nil {
		entry.Held = c.held.ID
	}
	var few [4]audit.Amount
	entry.Amounts = few[:0]
	for i := range c.Charges {
		charge := &c.Charges[i]
		entry.Amounts = append(entry.Amounts, audit.Amount{Budget: charge.Budget.ID, Unit: charge.Budget.Unit, Value: charge.Amount})
	}

	var content audit.Content
	err := c.keep(&content)
	if err == nil {
		c.receipt, err = log.Decide(&entry, &content)
	}
	if err != nil {
		if c.Decision.Verdict.Runs() && c.receipt.ID != (audit.ID{}) {
			// The entry may yet land, and without an outcome would count as run.
			_ = log.Outcome(&audit.Outcome{Decision: c.receipt.ID, Status: audit.NoEffect}, nil)
		}
		c.Fail("record its decision", err)
	}
	c.alert()
}

// keep gathers what the decision rests on.
func (c *call) keep(content *audit.Content) error {
	admitted := c.hash != 0
	more := trail.Circumstances{Unjudged: !admitted || c.gate.config.Observe && c.observed == nil, Vetoed: c.vetoed}
	if c.publicTool() != c.tool {
		more.Hidden = c.tool
	}
	if c.hashOnly {
		more.URL = c.destination()
	}
	err := trail.Keep(content, &c.Trial, more)
	if c.hashOnly {
		content.ArgsHash, content.Args, content.Changed = c.gate.log.Digest(c.Given), nil, nil
	}
	return err
}

// destination returns where a request goes, with no credentials or query.
func (c *call) destination() string {
	if len(c.Acts) > 0 && c.Acts[0].Step.Request != nil {
		u := c.Acts[0].Step.URL
		c.sentTo = u.Scheme + "://" + u.Host + u.EscapedPath()
	}
	return c.sentTo
}

// publicTool returns the tool's name for the log, alerts, traces and errors. A
// model may pick the name, so one that the policy does not know may be labelled content.
func (c *call) publicTool() string {
	if c.public != "" {
		return c.public
	}
	if c.public = c.tool; len(c.Action.Session.Labels) == 0 {
		return c.public
	}
	_, known := slices.BinarySearch(c.Edition.Policy.ToolNames(), c.tool)
	if !known && slices.ContainsFunc(c.session.memory.Scan(c.tool), func(h taint.Hit) bool { return h.Label != taint.Untrusted }) {
		c.public = "[labelled]"
	}
	return c.public
}

// callOf returns a call that is not admitted or judged, since that was done before.
func (s *Session) callOf(ctx context.Context, tool string, e *edition.Edition) *call {
	c := &call{request: request{tool: tool}, gate: s.gate, session: s, caller: ctx, ctx: ctx}
	c.Edition, c.Action = e, verdict.Action{Tool: tool, Agent: s.agent, Time: s.gate.store.Now()}
	return c
}

// addendum returns a call that stands for a later decision about c, to be recorded.
func (c *call) addendum(tool string, args json.RawMessage, d *verdict.Decision) *call {
	later := c.session.callOf(c.caller, tool, c.Edition)
	later.Reach, later.Isolation, later.Given, later.Action.Agent = c.Reach, c.Isolation, args, c.Action.Agent
	if c.hashOnly {
		later.sentTo = c.destination()
	}
	later.Decision = *d
	later.Decision.Policy = c.Decision.Policy
	return later
}
