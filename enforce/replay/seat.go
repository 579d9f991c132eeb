package replay

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

// A seat is a session as the log tells of it, under one sender and task.
type seat struct {
	link   identity.Link
	sender *seat
	token  *edition.Limits // nil unless it came by a token
	*history

	lineage []budget.Owner
	account *budget.Account
	reach   *edition.Reach
	stage   *stage    // at which reach was worked out
	facts   facts.Set // of its last call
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
	tokens    map[string]*edition.Limits
	histories map[session.Key]*history
}

func newSeats() seats {
	return seats{map[seatKey]*seat{}, map[string]*seat{}, map[string]*seat{}, map[string]*edition.Limits{}, map[session.Key]*history{}}
}

// granted notes a token that was made, or a session that started.
func (r *replayer) granted(ctx context.Context, e *audit.Event, g *trail.Grant) error {
	if g.To != (verdict.Agent{}) {
		r.seats.tokens[g.Grant] = new(g.Asked)
		return nil
	}
	key := seatKey{g.Grant, e.Session, g.Parent, e.Task}
	if s := r.seats.all[key]; s != nil && e.Kind == "grant" {
		r.seats.byGrant[g.Grant], r.seats.bySession[s.link.Session] = s, s
		return nil
	}
	s, err := r.newSeat(ctx, key, e.Agent, cmp.Or(r.seats.byGrant[g.From], r.seats.bySession[g.Parent]))
	if err == nil {
		s.link.Shares, s.token = g.Shares, r.seats.tokens[g.Grant]
		r.seats.byGrant[g.Grant], r.seats.bySession[s.link.Session] = s, s
	}
	return err
}

// seatOf also makes a seat for a session that never had a grant, since its handoff was refused.
func (r *replayer) seatOf(ctx context.Context, d *audit.Decision) (*seat, error) {
	key := seatKey{d.Grant, d.Session, d.Parent, d.Task}
	if s := r.seats.all[key]; s != nil && s.link.Agent == d.Agent.ID && s.link.Role == d.Agent.Role {
		if s.link.Level != d.Agent.Level { // without roles, each start can give another
			s.link.Level, s.reach = d.Agent.Level, nil
		}
		return s, nil
	}
	return r.newSeat(ctx, key, d.Agent, r.seats.bySession[d.Parent])
}

func (r *replayer) newSeat(ctx context.Context, key seatKey, agent verdict.Agent, sender *seat) (_ *seat, err error) {
	for _, text := range []*string{&key.session, &key.task, &agent.ID, &agent.Role} {
		*text = strings.Clone(*text) // a part would keep its whole entry in memory
	}
	name := session.Key{ID: key.session, Agent: agent.ID, Role: agent.Role}
	s := &seat{
		link:    identity.Link{ID: key.grant, Agent: agent.ID, Role: agent.Role, Level: agent.Level, Session: key.session, Task: key.task},
		history: r.seats.histories[name],
	}
	if s.history == nil {
		s.history = &history{doubts: new(doubts)}
		if s.memory, err = r.memories.Open(ctx, name, session.Options{Ephemeral: true}); err != nil {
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
	return s, s.memory.Inherit(ctx, sender.memory)
}

// openAccount lets the seat spend, against itself and every sender.
func (r *replayer) openAccount(s *seat) {
	if s.account != nil {
		return
	}
	var links []identity.Link
	for at := s; at != nil; at = at.sender {
		links = append(links, at.link)
	}
	slices.Reverse(links)
	s.lineage = edition.Lineage(links)
	s.account = r.ledger.Account(edition.Spender(s.lineage))
}

// factsOf reads a call's facts, which are most often those of the call before.
func (s *seat) factsOf(raw []byte, unknown []string) (f facts.Set, err error) {
	if !bytes.Equal(raw, s.facts.JSON) {
		if s.facts, err = facts.Parse(raw); err != nil {
			return f, err
		}
	}
	f = s.facts
	for _, name := range unknown {
		f.Values = canon.With(f.Values, map[string]any{name: verdict.Unknown{Text: "not fetched"}})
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
