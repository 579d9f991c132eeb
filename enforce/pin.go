package enforce

import (
	"context"
	"encoding/json"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/alert"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// Pin remembers a tool's definition when it first sees one under that name.
// Another definition is held for a person, like a call, and Pin returns that
// request until it is approved; the new definition is then the remembered one.
func (g *Gate) Pin(ctx context.Context, name string, definition json.RawMessage) (*approval.Held, error) {
	if err := g.steps.Enter(); err != nil {
		return nil, err
	}
	defer g.steps.Leave()
	e, now := g.inForce.Load(), g.store.Now().UTC()
	h, err := g.keeper.Pin(ctx, &approval.Held{
		Time: now, Tool: name, Args: definition, Policy: e.Policy.ID(),
		Rule: verdict.GuardChanged, Severity: verdict.High,
		Reason: "What the server tells the model has changed. Approving accepts the new text, and runs no call.",
	}, e.Roster)
	if h != nil && h.Time.Equal(now) && g.outbox != nil {
		g.outbox.Raise(&alert.Alert{Kind: "tool-changed", Severity: h.Severity, Resource: name, Rule: h.Rule, Text: h.Reason, Held: h.ID}, audit.Receipt{})
	}
	return h, err
}
