package analysis

import (
	"strings"
	"time"

	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/policy/internal/written"
	"github.com/stilegate/stilegate/verdict"
)

// A Cap is a budget that some of a role's calls count against.
type Cap struct {
	Budget string         `json:"budget"`
	Cap    verdict.Amount `json:"cap"`
	Unit   string         `json:"unit,omitempty"`
	Per    verdict.Extent `json:"per"`
	Window string         `json:"window,omitempty"` // "" is for good
	When   string         `json:"when,omitempty"`
	Key    string         `json:"key,omitempty"` // each value has a cap of its own
}

// String returns the cap in words, as in "2000 usd per agent in 24h".
func (c Cap) String() string {
	text := strings.TrimSpace(c.Cap.String()+" "+c.Unit) + " per " + c.Per.String()
	if c.Window != "" {
		text += " in " + c.Window
	}
	if c.Key != "" {
		text += " for each " + c.Key
	}
	return text
}

func capOf(b written.Budget) Cap {
	return Cap{b.ID, b.Cap, b.Unit, b.Per, spellDuration(b.Window), b.When, b.Key}
}

func spellDuration(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}

func metered(b written.Budget) bool { return b.Amount == "" && b.Unit != "calls" }

// spending returns the caps on some acts, and says what none of them bounds. A
// budget with a key bounds nothing, since the agent can go on to another key.
func (s *survey) spending(acts []*act) (caps []Cap, unbounded []string) {
	caps = []Cap{}
	var counted, measured []*logic.Formula
	for _, i := range s.met(acts, s.budgets) {
		b := s.parts.Budgets[i]
		when := s.Cond(b.When)
		switch caps = append(caps, capOf(b)); {
		case b.Key != "":
		case metered(b):
			measured = append(measured, when.Applies())
		default:
			counted = append(counted, when.Applies())
		}
	}
	var free []string
	uncounted := logic.Not(logic.Or(counted...))
	for _, a := range acts {
		if s.meets(a, uncounted) && s.parts.Tools[a.tool].As == "" {
			free = append(free, a.name)
		}
		if a.tool == verdict.HTTP && unbounded == nil && s.meets(a, logic.Not(logic.Or(measured...))) {
			unbounded = []string{"spend has no cap on the tokens or money that requests use"}
		}
	}
	if free != nil {
		unbounded = append(unbounded, "spend has no cap on calls of "+strings.Join(sorted(free), ", "))
	}
	return caps, unbounded
}
