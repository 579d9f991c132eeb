package audit

import (
	"strings"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// A Query selects entries. The zero value selects all, without their content.
// An outcome counts as having the agent, session, task, tool, rule and verdict of
// its decision.
type Query struct {
	From  int64     // the first index
	Since time.Time // inclusive
	Until time.Time // exclusive

	Kind, Agent, Session, Task string
	Tool, Rule, Verdict        string

	// Secret lets kept content be read.
	Secret []byte
	// Unmasked gives entries and content byte for byte. Otherwise credentials
	// are masked: by the names of keys, headers and flags, and by well-known formats.
	Unmasked bool
	// Progress is called now and then, with counts of entries.
	Progress func(done, total int64)
}

type filter struct {
	*Query
	verdict verdict.Verdict
	open    map[ID]bool // matching decisions that await an outcome; nil if all match
}

func newFilter(q *Query) (*filter, error) {
	f := &filter{Query: q}
	if q.Agent+q.Session+q.Task+q.Tool+q.Rule+q.Verdict != "" {
		f.open = map[ID]bool{}
	}
	if q.Verdict == "" {
		return f, nil
	}
	return f, f.verdict.UnmarshalText([]byte(q.Verdict))
}

func (f *filter) match(e *Entry) bool {
	return (f.open == nil || f.about(e)) && (f.Kind == "" || strings.EqualFold(f.Kind, e.Kind)) &&
		(f.Since.IsZero() || !e.Time.Before(f.Since)) && (f.Until.IsZero() || e.Time.Before(f.Until))
}

func (f *filter) about(e *Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	who := func(agent, session, task string) bool {
		return is(f.Agent, agent) && is(f.Session, session) && is(f.Task, task)
	}
	switch {
	case e.Decision != nil:
		d := e.Decision
		ok := who(d.Agent.ID, d.Session, d.Task) && is(f.Tool, d.Tool) && is(f.Rule, d.Rule) && (f.Verdict == "" || f.verdict == d.Verdict)
		if ok && (d.Observed || d.Verdict != verdict.Deny && d.Verdict != verdict.Freeze) {
			f.open[e.ID] = true
		}
		return ok
	case e.Outcome != nil:
		ok := f.open[e.ID]
		delete(f.open, e.ID)
		return ok
	default:
		return who(e.Event.Agent.ID, e.Event.Session, e.Event.Task) && f.Tool+f.Rule+f.Verdict == ""
	}
}
