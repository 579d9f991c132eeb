package evidence

import (
	"fmt"

	"github.com/stilegate/stilegate/verdict"
)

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
