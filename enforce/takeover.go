package enforce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/identity"
)

// takeOver is a handoff within the process.
func (s *Session) takeOver(ctx context.Context, e *edition.Edition, given facts.Set) error {
	from, err := s.sender.sending(ctx, e)
	if err != nil {
		return err
	}
	l := s.link()
	if slices.ContainsFunc(from.grant.Links(), func(above identity.Link) bool { return above.ID == l.ID }) {
		return guard.Session.Errorf("Session %q cannot take over work that it handed out itself.", s.id)
	}
	st := &standing{Reach: e.Grant(from.Reach, &l), under: e}
	if st.Denial != nil {
		return guard.Denial{Decision: st.Denial}
	}
	if st.grant, err = from.grant.Delegate(ctx, l, s.key); err != nil {
		return err
	}
	if err := s.inherit(ctx); err != nil {
		return err
	}
	return s.settleIn(ctx, "handoff", st, given)
}

// inherit makes the session a sub-agent, which knows what its sender knows.
func (s *Session) inherit(ctx context.Context) error {
	homes := s.sender.homes
	if s.sender.named {
		homes = append(slices.Clip(homes), s.sender.memoryKey())
	}
	if err := s.workFor(ctx, homes); err != nil {
		return err
	}
	return s.memory.Inherit(ctx, s.sender.memory)
}

// workFor has the session's labels stored with all above it as it gains them,
// since they may see its answer at any time.
func (s *Session) workFor(ctx context.Context, homes []session.Key) (err error) {
	var sender *session.Session
	if s.sender != nil {
		sender = s.sender.memory
	}
	s.homes = homes
	s.endWork, err = s.memory.WorkFor(ctx, sender, homes)
	return err
}

// A handed is what a named session keeps of its handoff, so that starting it
// again sheds nothing.
type handed struct {
	Version int             `json:"version"`
	Grant   []byte          `json:"grant"`
	Facts   json.RawMessage `json:"facts,omitempty"`
	Homes   []session.Key   `json:"homes,omitempty"`
}

// settleIn completes a session whose grant came from another, who had these facts.
func (s *Session) settleIn(ctx context.Context, how string, st *standing, given facts.Set) (err error) {
	links := st.grant.Links()
	s.agent, s.task = st.Agent, cmp.Or(links[len(links)-1].Task, s.id)
	if len(links) > 1 {
		s.parent = links[len(links)-2].Session
	}
	if s.facts, err = s.facts.Under(given); err != nil {
		return err
	}
	s.last.Store(st)
	if err := s.logGrant(how, st, &links[len(links)-1]); err != nil || !s.named {
		return err
	}
	kept := handed{Version: 1, Facts: given.JSON, Homes: s.homes}
	if kept.Grant, err = st.grant.Record(); err != nil {
		return err
	}
	record, err := json.Marshal(kept)
	if err != nil {
		return err
	}
	return s.memory.SetRecord(ctx, record)
}

func (s *Session) resume(ctx context.Context, e *edition.Edition, record []byte) error {
	var kept handed
	if err := json.Unmarshal(record, &kept); err != nil || kept.Version != 1 {
		return errors.New("its handoff is not stored in format 1")
	}
	given, err := facts.Parse(kept.Facts)
	if err != nil {
		return err
	}
	grant, err := s.gate.authority.Resume(ctx, kept.Grant, s.key)
	if err != nil {
		return err
	}
	if err := s.workFor(ctx, kept.Homes); err != nil {
		return err
	}
	return s.settleIn(ctx, "grant", &standing{Reach: e.ReachOf(grant.Links()), under: e, grant: grant}, given)
}
