package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

var errMCPOnly = fail(http.StatusForbidden, "a credential for the MCP gateway gets no binding decisions: make one without --mcp")

func (s *Server) decide(v *visit, body object) (any, error) {
	if v.MCP {
		return nil, errMCPOnly
	}
	body.only("tool", "args", "within", "agent", "session", "task", "facts")
	body.need("tool")
	q := question{session: body.text("session"), task: body.text("task"), facts: body.values("facts"), tool: body.text("tool"), args: body.raw("args")}
	if agent := body.raw("agent"); agent != nil && agent[0] == '"' {
		q.agent.ID = body.text("agent")
	} else if agent != nil {
		o := body.object("agent")
		o.only("id", "role", "level")
		o.need("id")
		q.agent = verdict.Agent{ID: o.text("id"), Role: o.text("role"), Level: o.count("level")}
	}
	config := enforce.BindConfig{Enforcer: v.Agent.ID}
	if text := body.text("within"); text != "" {
		var err error
		if config.Within, err = time.ParseDuration(text); err != nil || config.Within <= 0 || config.Within > 7*24*time.Hour {
			body.refuse("within", `must be a time such as "30s", and at most "168h"`)
		}
	}
	if *body.err != nil {
		return nil, *body.err
	}
	ctx, lease, err := s.sessionFor(v, &q)
	if err != nil {
		return nil, err
	}
	defer v.release(lease)
	return s.gate.Bind(ctx, q.tool, q.args, config)
}

func (s *Server) acknowledge(v *visit, body object) (any, error) {
	if v.MCP {
		return nil, errMCPOnly
	}
	body.only("id", "applied", "args", "result", "failed", "usage")
	body.need("id", "applied")
	var id audit.ID
	if id.UnmarshalText([]byte(body.text("id"))) != nil {
		body.refuse("id", "is no id of a decision")
	}
	ack := enforce.Ack{Args: body.raw("args"), Result: body.raw("result"), Failed: value[bool](body, "failed", "true or false"), Usage: body.values("usage")}
	if ack.Applied.UnmarshalText([]byte(body.text("applied"))) != nil {
		body.refuse("applied", "is no verdict")
	}
	// However odd its text, a result must still be labelled, so this reads it leniently.
	var text string
	if json.Unmarshal(ack.Result, &text) == nil {
		ack.Result = append([]byte{}, text...)
	}
	for _, number := range ack.Usage {
		if amount, err := verdict.AmountOf(number); err != nil || amount.Cmp(verdict.Amount{}) < 0 {
			body.refuse("usage", "must hold numbers of 0 or more")
		}
	}
	if *body.err != nil {
		return nil, *body.err
	}
	report, err := s.gate.Acknowledge(v.ctx, id, ack)
	if errors.Is(err, enforce.ErrNotBound) {
		return nil, problem{http.StatusNotFound, err}
	}
	return report, err
}
