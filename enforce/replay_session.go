package enforce

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A loggedGrant is the part of a [grantEvent] that a replay reads.
type loggedGrant struct {
	Grant, Parent, From, Policy string

	To     *verdict.Agent // set where a token is made
	Shares map[string]verdict.Amount
	Asked  limits
	Basis  *basis
}

// A seat is a session as the log tells of it, under one sender and task.
type seat struct {
	link   identity.Link
	sender *seat
	token  *limits // nil unless it came by a token
	*history

	lineage []budget.Owner
	account *budget.Account
	session *Session        // of the gate that last judged for it
	ctx     context.Context // carries session
	facts   facts           // of its last call
}

// A history is what a session keeps when it is started again.
type history struct {
	memory *session.Session
	doubts *doubts
	upset  bool           // a call of its has changed sides
	extra  map[string]int // finished calls by tool, more than in the log
	ran    string         // the last held call that the policy let through by itself
}

// doubts are what the log cannot tell of the sessions in one tree of handoffs.
type doubts struct {
	labels, tables []string
	pruned         bool // remembered values are gone
}

type seatKey struct{ grant, session, parent, task string }

type seats struct {
	all       map[seatKey]*seat
	byGrant   map[string]*seat // the latest
	bySession map[string]*seat // the latest
	tokens    map[string]*limits
	histories map[session.Key]*history
}

func newSeats() seats {
	return seats{map[seatKey]*seat{}, map[string]*seat{}, map[string]*seat{}, map[string]*limits{}, map[session.Key]*history{}}
}

// granted notes a token that was made, or a session that started.
func (r *Replayer) granted(ctx context.Context, e *audit.Event, g *loggedGrant) error {
	if g.To != nil {
		r.seats.tokens[g.Grant] = new(g.Asked)
		return nil
	}
	key := seatKey{g.Grant, e.Session, g.Parent, e.Task}
	if s := r.seats.all[key]; s != nil && e.Kind == "grant" {
		r.seats.byGrant[g.Grant], r.seats.bySession[e.Session] = s, s
		return nil
	}
	s, err := r.newSeat(ctx, key, e.Agent, cmp.Or(r.seats.byGrant[g.From], r.seats.bySession[g.Parent]))
	if err == nil {
		s.link.Shares, s.token = g.Shares, r.seats.tokens[g.Grant]
		r.seats.byGrant[g.Grant], r.seats.bySession[e.Session] = s, s
	}
	return err
}

// seatOf also makes a seat for a session that never had a grant, since its handoff was refused.
func (r *Replayer) seatOf(ctx context.Context, d *audit.Decision) (*seat, error) {
	key := seatKey{d.Grant, d.Session, d.Parent, d.Task}
	if s := r.seats.all[key]; s != nil && s.link.Agent == d.Agent.ID && s.link.Role == d.Agent.Role {
		return s, nil
	}
	return r.newSeat(ctx, key, d.Agent, r.seats.bySession[d.Parent])
}

func (r *Replayer) newSeat(ctx context.Context, key seatKey, agent verdict.Agent, sender *seat) (_ *seat, err error) {
	name := session.Key{ID: key.session, Agent: agent.ID, Role: agent.Role}
	s := &seat{
		link:    identity.Link{ID: key.grant, Agent: agent.ID, Role: agent.Role, Level: agent.Level, Session: key.session, Task: key.task},
		history: r.seats.histories[name],
	}
	if s.history == nil {
		s.history = &history{doubts: new(doubts)}
		if s.memory, err = r.gate.memories.Open(ctx, name, session.Options{Ephemeral: true}); err != nil {
			return nil, err
		}
		r.seats.histories[name] = s.history
	}
	r.seats.all[key] = s
	if key.parent == "" || sender == nil {
		return s, nil
	}
	own := s.doubts
	s.sender, s.doubts = sender, sender.doubts
	s.doubts.labels, s.doubts.tables = union(s.doubts.labels, own.labels), union(s.doubts.tables, own.tables)
	s.doubts.pruned = s.doubts.pruned || own.pruned
	return s, s.memory.Inherit(ctx, sender.memory, session.Everything)
}

// enter readies the seat for a call at g.
func (r *Replayer) enter(ctx context.Context, s *seat, g *Gate) {
	if s.session != nil && s.session.gate == g {
		return
	}
	now := s.reachAt(g)
	s.session = &Session{gate: g, id: s.link.Session, task: s.link.Task, agent: now.agent, memory: s.memory}
	if s.sender != nil {
		s.session.parent = s.sender.link.Session
	}
	s.session.reach.Store(now)
	s.ctx = s.session.into(context.WithoutCancel(ctx))
	if s.account == nil {
		var links []identity.Link
		for at := s; at != nil; at = at.sender {
			links = append(links, at.link)
		}
		slices.Reverse(links)
		spender := Session{gate: r.gate}
		spender.openAccount(links)
		s.lineage, s.account = spender.lineage, spender.account
	}
}

// reachAt makes the seat's handoffs again, under the gate's policy.
func (s *seat) reachAt(g *Gate) *reach {
	if s.session != nil && s.session.gate == g {
		return s.session.reach.Load()
	}
	e, l := g.inForce.Load(), s.link
	var from *reach
	if s.sender != nil {
		from = s.sender.reachAt(g)
	}
	if s.token == nil {
		return e.grant(from, &l, nil)
	}
	h := Handoff{Agent: l.Agent, Role: l.Role, Scope: s.token.Scope, Level: s.token.Level, Depth: s.token.Depth}
	l, err := g.linkFor(e, from, &h)
	if err != nil {
		return &reach{standing: standing{agent: agentOf(&s.link), scope: noScope}, edition: e, denial: decisionOf(err)}
	}
	return e.narrow(from, &l)
}

// factsOf reads a call's facts, which are most often those of the call before.
func (s *seat) factsOf(raw []byte, unknown []string) (_ *facts, err error) {
	if !bytes.Equal(raw, s.facts.json) {
		if s.facts, err = readFacts(bytes.Clone(raw)); err != nil {
			return nil, err
		}
	}
	if unknown == nil {
		return &s.facts, nil
	}
	f := &facts{maps.Clone(s.facts.values), raw}
	for _, name := range unknown {
		f.values[name] = verdict.Unknown{Text: "not fetched"}
	}
	return f, nil
}

// union returns all with the items of more that it lacks. It changes neither.
func union(all, more []string) []string {
	for _, item := range more {
		if !slices.Contains(all, item) {
			all = append(slices.Clip(all), item)
		}
	}
	return all
}
