// Package evidence answers questions from the audit log: what keeps happening
// ([FindPatterns]), who handed what to whom ([Handoffs]), whether verdicts were
// obeyed ([Acknowledgements]), and can you show me ([Prove], [Build]).
//
// Each reads the log once, and needs no secret. Memory grows with sessions,
// agents and rules, not with entries. Texts come from agents and people: quote
// them for a terminal.
package evidence

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// each visits the entries that match q, without their content.
func each(ctx context.Context, s audit.Storage, q audit.Query, visit func(*audit.Entry) error) error {
	q.Secret, q.Unmasked = nil, true
	for e, err := range audit.Read(ctx, s, q) {
		if err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return fmt.Errorf("entry %d: %w", e.Index, err)
		}
	}
	return nil
}

// bodyOf reads an event's body. One that was too long for the log leaves to as it is.
func bodyOf(e *audit.Entry, to any) error {
	if raw, ok := e.Event.Body.(json.RawMessage); ok {
		return json.Unmarshal(raw, to)
	}
	return nil
}

// entry returns the value under key, which it first makes if there is none.
func entry[K comparable, V any](m map[K]*V, key K) *V {
	if m[key] == nil {
		m[key] = new(V)
	}
	return m[key]
}

// Counts are numbers of decisions, by verdict.
type Counts struct {
	Allow       int64 `json:"allow"`
	Conditional int64 `json:"conditional"`
	Escalate    int64 `json:"escalate"`
	Deny        int64 `json:"deny"`
	Freeze      int64 `json:"freeze"`
}

var verdicts = [...]verdict.Verdict{verdict.Allow, verdict.Conditional, verdict.Escalate, verdict.Deny, verdict.Freeze}

func (c *Counts) of(v verdict.Verdict) *int64 {
	switch v {
	case verdict.Allow:
		return &c.Allow
	case verdict.Conditional:
		return &c.Conditional
	case verdict.Escalate:
		return &c.Escalate
	case verdict.Freeze:
		return &c.Freeze
	}
	return &c.Deny
}

// Total returns the sum of all.
func (c Counts) Total() int64 { return c.Allow + c.Conditional + c.Escalate + c.Deny + c.Freeze }

// String lists those that are not zero, as in "12 allow, 1 deny".
func (c Counts) String() (text string) {
	for _, v := range verdicts {
		if n := *c.of(v); n > 0 && text == "" {
			text = fmt.Sprint(n, " ", v)
		} else if n > 0 {
			text += fmt.Sprint(", ", n, " ", v)
		}
	}
	return text
}
