package enforce

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// describe returns the call as people are to see it.
func (c *call) describe() (*approval.Held, error) {
	s, d := c.session, &c.Decision
	h := &approval.Held{
		Time: c.Action.Time.UTC(), Party: approval.Party{Agent: c.Action.Agent, Session: s.id}, Task: s.task,
		Tool: c.tool, Args: c.Judged, Changed: c.Changed,
		Rule: d.Rule, Reason: d.Reason, Severity: d.Severity, Policy: c.Edition.Policy.ID(),
		Labels: c.Action.Session.Labels, Carried: c.Action.Carried, Recent: s.recent.List(), Needs: c.Needs(),
	}
	for _, o := range s.lineage[1:] {
		h.Chain = append(h.Chain, approval.Party{Agent: verdict.Agent{ID: o.Agent, Role: o.Role}, Session: o.Session})
	}

	var err error
	if h.Act, err = c.actOf(h, c.Essence()); err == nil && c.Changed {
		h.Given, err = c.actOf(h, c.AsGiven(c.ctx).Essence())
	}
	return h, err
}

// actOf returns a keyed hash of who asks whom for what.
func (c *call) actOf(h *approval.Held, essence []any) (string, error) {
	act := slices.Concat([]any{h.Policy.Name, h.Agent.ID, h.Agent.Role, h.Chain, h.Needs, h.Tool}, essence, c.asker(h))
	mac := hmac.New(sha256.New, c.gate.actKey[:])
	err := json.NewEncoder(mac).Encode(act)
	return hex.EncodeToString(mac.Sum(nil)), err
}

// asker returns what tells apart the sessions that may not share a request. One
// without an id cannot be started again, so its request stands for any other
// that the gate cannot tell from it. The user's word is for one conversation.
func (c *call) asker(h *approval.Held) []any {
	s := c.session
	var task string
	if s.task != s.id {
		task = s.task
	}
	if !s.named && !slices.ContainsFunc(h.Needs, func(need policy.Approvers) bool { return need.User }) {
		return []any{task, c.Action.Agent.Level, s.factsIn(c.ctx).Values, strings.Join(h.Labels, "\x00"), strings.Join(h.Carried, "\x00")}
	}
	if slices.ContainsFunc(h.Needs, func(need policy.Approvers) bool { return need.Rule == verdict.GuardExposure }) {
		return []any{task, s.id, h.Labels}
	}
	return []any{task, s.id}
}
