package enforce

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/edition"
	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/line"
	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/verdict"
)

type conversationKey struct {
	session, task, parent string
	agent                 verdict.Agent
}

type conversation struct {
	conversationKey
	session *Session
	facts   facts.Set
	given   facts.Set     // by its sender
	turn    *list.Element // in the evaluator's idle
	stored  bool          // it was read from the store, and has no session
}

func (talk *conversation) context(ctx context.Context) context.Context {
	return talk.session.contextWith(ctx, talk.facts)
}

// conversation returns the session that a line belongs to, started if it is new.
func (e *Evaluator) conversation(ctx context.Context, l *line.Line) (*conversation, error) {
	if err := e.makeRoom(ctx); err != nil {
		return nil, err
	}
	key := conversationKey{session: l.Session}
	last, err := e.last(ctx, l.Session)
	if err != nil {
		return nil, err
	}
	goesOn := last != nil && (l.Agent == nil || *l.Agent == last.agent)
	if goesOn {
		key = last.conversationKey
	}
	key.task, key.parent = cmp.Or(l.Task, key.task), cmp.Or(l.Parent, key.parent)
	if l.Agent != nil {
		key.agent = *l.Agent
	}
	talk, err := e.join(ctx, key, 0)
	if err != nil {
		if l.Session != "" {
			e.current[l.Session] = &conversation{conversationKey: key} // so that its next line has the same parent
		}
		return nil, err
	}
	isNew := e.current[l.Session] != talk
	if goesOn && last.stored && key == last.conversationKey {
		merged, err := last.facts.Under(talk.given)
		if err != nil {
			return nil, err
		}
		talk.facts, isNew = merged, string(merged.JSON) != string(last.facts.JSON)
	}
	if l.Facts != nil {
		merged, err := l.Facts.Under(talk.given)
		if err != nil {
			return nil, err
		}
		isNew = isNew || string(merged.JSON) != string(talk.facts.JSON)
		talk.facts = merged
	}
	if l.Session == "" {
		return talk, nil
	}
	if e.current[l.Session] = talk; isNew && !e.ownGate {
		err = e.keep(ctx, talk)
	}
	return talk, err
}

// join returns the conversation with this key. If it is refused, it returns one
// that is denied each call, so that each call is still judged and logged.
func (e *Evaluator) join(ctx context.Context, key conversationKey, depth int) (*conversation, error) {
	if talk := e.all[key]; talk != nil {
		e.idle.MoveToBack(talk.turn)
		return talk, nil
	}
	talk := &conversation{conversationKey: key}
	config := &SessionConfig{ID: key.session, Task: key.task, Agent: key.agent.ID, Role: key.agent.Role, Level: key.agent.Level}
	sender, err := e.senderOf(ctx, key, depth)
	if sender != nil {
		ctx = sender.context(ctx)
	}
	if err == nil {
		_, talk.session, err = e.gate.Start(ctx, *config)
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.cause == nil {
		talk.session, err = e.gate.refusedSession(ctx, config, key.parent, &refusal.Decision)
	} else if err == nil && key.session != "" {
		e.all[key] = talk
	}
	if err != nil {
		return nil, err
	}
	talk.facts, talk.given = talk.session.facts, talk.session.facts
	if key.session != "" {
		talk.turn = e.idle.PushBack(talk)
	}
	return talk, nil
}

// senderOf returns the conversation that key names as its parent, from this run or an earlier one.
func (e *Evaluator) senderOf(ctx context.Context, key conversationKey, depth int) (*conversation, error) {
	if key.parent == "" {
		return nil, nil
	}
	if talk := e.current[key.parent]; talk != nil && talk.session != nil {
		e.idle.MoveToBack(talk.turn)
		return talk, nil
	}
	kept, err := e.kept(ctx, key.parent)
	if err != nil {
		return nil, err
	}
	if kept == nil || depth == identity.MaxDepth {
		return nil, &Refusal{Decision: *guard.Session.Because(fmt.Sprintf("No earlier line has the session %q, which this one names as its parent.", key.parent))}
	}
	talk, err := e.join(ctx, kept.conversationKey, depth+1)
	if err != nil {
		return nil, err
	}
	talk.facts, e.current[key.parent] = kept.facts, talk
	return talk, nil
}

// refusedSession returns a session that has no grant, and keeps nothing.
func (g *Gate) refusedSession(ctx context.Context, config *SessionConfig, parent string, why *verdict.Decision) (*Session, error) {
	s := g.newSession(config)
	s.parent, s.named = parent, false
	s.last.Store(&standing{Reach: edition.Refused(s.agent, why)})
	return s, s.standIn(ctx, edition.Lineage([]identity.Link{s.link()}))
}
