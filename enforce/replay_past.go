package enforce

import (
	"encoding/json"
	"maps"
	"reflect"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// A past is a recorded decision with all that it rested on. It stands in for
// the session's memory while the call is judged again.
type past struct {
	*audit.Decision
	circumstances
	content *audit.Content
	era     *era
	seat    *seat

	facts    *facts
	given    []string // the labels that the arguments carried as they were given
	changed  undone   // the call after conditions, if they changed it
	seen     map[string]any
	calls    map[string]int
	sameLoop bool // the loop guard is worded as it was
}

func (p *past) read(r *Replayer) (err error) {
	kept := p.content
	if kept == nil {
		return nil
	}
	if kept.Data != nil {
		var more circumstances
		if err := json.Unmarshal(kept.Data, &more); err != nil {
			return err
		}
		if p.circumstances = more; more.Hidden != "" {
			p.Decision = new(*p.Decision) // reports go on hiding it
			p.Tool = more.Hidden
		}
	}
	if p.given = p.Decision.Carried; kept.Changed != nil {
		p.given, p.changed = p.circumstances.Carried, undone{kept.Changed, p.Decision.Carried}
	} else if p.Undone != nil {
		p.changed = *p.Undone
	}
	if kept.Calls != nil {
		var calls map[string]int
		if err := json.Unmarshal(kept.Calls, &calls); err != nil {
			return err
		}
		p.calls = map[string]int{}
		maps.Copy(p.calls, calls)
	}
	if p.seen, err = readSeen(kept.Seen); err != nil || p.Unjudged {
		return err
	}
	p.sameLoop = r.alike(p.era, verdict.GuardLoop)
	p.facts, err = p.seat.factsOf(kept.Facts, p.Unknown)
	return err
}

func readSeen(raw json.RawMessage) (map[string]any, error) {
	if raw == nil {
		return nil, nil
	}
	value, err := canon.Parse(raw)
	seen, _ := value.(map[string]any)
	return seen, err
}

// recall gives the call the labels, remembered values and counts that it had.
func (p *past) recall(c *Call) {
	carried := p.given
	if c.changed && sameJSON(c.judged, p.changed.Args) {
		carried = p.changed.Carried
	}
	for _, label := range carried {
		c.hits = append(c.hits, hit{Label: label, Origin: taint.Origin{Tool: "an earlier result"}})
	}
	if c.changed {
		return
	}
	s := &c.action.Session
	s.Labels = p.Labels
	if p.calls != nil {
		s.Calls = maps.Clone(p.calls)
		for tool, extra := range p.seat.extra {
			if s.Calls[tool] += extra; s.Calls[tool] <= 0 {
				delete(s.Calls, tool)
			}
		}
	}
	// What the decision read is exact. Another policy may read more, which
	// comes from the outcomes so far.
	for name, table := range p.seen {
		read, _ := table.(map[string]any)
		known, kept := s.Seen[name].(map[string]any)
		if !kept || !p.era.same && contains(known, read) {
			continue
		}
		if !p.era.same {
			read = canon.With(known, read)
		}
		s.Seen = canon.With(s.Seen, map[string]any{name: read})
	}
}

func contains(table, part map[string]any) bool {
	for key, value := range part {
		if known, ok := table[key]; !ok || !reflect.DeepEqual(known, value) {
			return false
		}
	}
	return true
}

// looping reports whether the call is one too many of its kind.
func (c *Call) looping(repeats int) bool {
	if p := c.past; p != nil && p.sameLoop && !p.seat.upset {
		// Another refusal may have hidden the guard's.
		if stopped := p.Rule == verdict.GuardLoop; stopped || p.era.same || !p.Verdict.Stricter(verdict.Escalate) {
			return stopped
		}
	}
	return c.session.memory.Looping(c.hash, repeats)
}
