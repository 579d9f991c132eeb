package identity

import (
	"encoding/json"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// MarshalJSON describes the chain for people and tools. It is not the token.
func (c *Chain) MarshalJSON() ([]byte, error) {
	type link struct {
		ID       string                    `json:"id"`
		Agent    string                    `json:"agent"`
		Role     string                    `json:"role,omitempty"`
		Level    int                       `json:"level"`
		Key      PublicKey                 `json:"key"`
		Session  string                    `json:"session,omitempty"`
		Task     string                    `json:"task,omitempty"`
		Scope    *verdict.Scope            `json:"scope"` // null for no bound
		PassesOn *verdict.Scope            `json:"passes_on,omitempty"`
		Shares   map[string]verdict.Amount `json:"shares,omitempty"`
		Depth    int                       `json:"depth"`
		Until    time.Time                 `json:"until,omitzero"`
	}
	patterns := func(m *verdict.Matcher) *verdict.Scope {
		if m == nil {
			return nil
		}
		return new(m.Scope())
	}
	var links []link
	for _, l := range c.Links() {
		links = append(links, link{l.ID, l.Agent, l.Role, l.Level, l.Key, l.Session, l.Task, patterns(l.Scope), patterns(l.PassesOn), l.Shares, l.Depth, l.Until})
	}
	return json.Marshal(map[string]any{"authority": c.authority, "expires": c.Expires(), "links": links})
}
