package evidence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// A Session is one agent's part in a task, with those that it handed work to.
type Session struct {
	ID    string        `json:"session,omitempty"` // empty for a token that nobody has accepted
	Agent verdict.Agent `json:"agent"`
	Task  string        `json:"task,omitempty"`
	Time  time.Time     `json:"time"`
	// Refused names the rule that refused the handoff, and says why.
	Refused  string     `json:"refused,omitempty"`
	Calls    Counts     `json:"calls"`
	Labels   []string   `json:"labels,omitempty"` // that it had at any time
	Handoffs []*Session `json:"handoffs,omitempty"`
}

type sessionKey struct{ id, agent, role, parent, task string }

type forest struct {
	task    string
	roots   []*Session
	all     map[sessionKey]*Session
	latest  map[string]*Session // by id
	byGrant map[string]*Session
	tokens  map[string]*Session // not yet accepted, by grant
}

// Handoffs returns the task that q names, or all tasks, as trees of sessions in
// the order in which they began. A tree includes work that was handed on under
// another task's name. Of q it uses only Task, Since, Until and Progress.
func Handoffs(ctx context.Context, s audit.Storage, q audit.Query) ([]*Session, error) {
	f := &forest{q.Task, []*Session{}, map[sessionKey]*Session{}, map[string]*Session{}, map[string]*Session{}, map[string]*Session{}}
	err := each(ctx, s, audit.Query{Since: q.Since, Until: q.Until, Progress: q.Progress}, f.add)
	return f.roots, err
}

func (f *forest) add(e *audit.Entry) error {
	if d := e.Decision; d != nil {
		if s := f.session(e.Time, d.Agent, sessionKey{id: d.Session, parent: d.Parent, task: d.Task}, "", ""); s != nil {
			*s.Calls.of(d.Verdict)++
			s.note(d.Labels)
		}
		return nil
	}
	if !slices.Contains([]string{"grant", "handoff", "acceptance", "refusal"}, e.Kind) {
		return nil
	}
	var body struct {
		Grant, Parent, From, Task, Of, Rule, Reason string

		To     *verdict.Agent
		Labels []string
	}
	if err := bodyOf(e, &body); err != nil {
		return err
	}
	ev, sender := e.Event, f.latest[e.Event.Session]
	key := sessionKey{id: ev.Session, parent: body.Parent, task: ev.Task}
	switch refusal := body.Rule + ": " + body.Reason; {
	case body.To != nil && sender != nil:
		f.tokens[body.Grant] = &Session{Agent: *body.To, Task: body.Task, Time: e.Time}
		sender.Handoffs = append(sender.Handoffs, f.tokens[body.Grant])
	case body.To != nil:
	case e.Kind != "refusal":
		if s := f.session(e.Time, ev.Agent, key, body.From, body.Grant); s != nil {
			f.byGrant[body.Grant], f.latest[s.ID], s.Refused = s, s, ""
			s.note(body.Labels)
		}
	case body.Of != "handoff":
	case sender != nil && sender.Agent.ID == ev.Agent.ID && sender.Refused == "": // it asked for a token
		sender.Handoffs = append(sender.Handoffs, &Session{Time: e.Time, Refused: refusal})
	default:
		if s := f.session(e.Time, ev.Agent, key, "", ""); s != nil {
			s.Refused = refusal
		}
	}
	return nil
}

// session returns nil for one outside the task.
func (f *forest) session(at time.Time, agent verdict.Agent, key sessionKey, from, grant string) *Session {
	if key.agent, key.role = agent.ID, agent.Role; f.all[key] != nil || key.id == "" {
		return f.all[key]
	}
	sender := cmp.Or(f.byGrant[from], f.latest[key.parent])
	if sender == nil && f.task != "" && key.task != f.task {
		return nil
	}
	s := f.tokens[grant]
	if delete(f.tokens, grant); s == nil {
		if s = new(Session); sender == nil {
			f.roots = append(f.roots, s)
		} else {
			sender.Handoffs = append(sender.Handoffs, s)
		}
	}
	s.ID, s.Agent, s.Task, s.Time = key.id, agent, key.task, at
	f.all[key], f.latest[key.id] = s, s
	return s
}

func (s *Session) note(labels []string) {
	for _, label := range labels {
		if i, found := slices.BinarySearch(s.Labels, label); !found {
			s.Labels = slices.Insert(s.Labels, i, label)
		}
	}
}
