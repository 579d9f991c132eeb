package enforce

import (
	"cmp"
	"context"
)

// conversation returns the session that a line belongs to, started if it is new.
func (e *Evaluator) conversation(ctx context.Context, l *line) (*conversation, error) {
	key := conversationKey{session: l.session}
	if last := e.current[l.session]; last != nil && (l.agent == nil || *l.agent == last.agent) {
		key = last.conversationKey
	}
	key.task, key.parent = cmp.Or(l.task, key.task), cmp.Or(l.parent, key.parent)
	if l.agent != nil {
		key.agent = *l.agent
	}

	talk := e.all[key]
	if talk == nil {
		talk = &conversation{conversationKey: key}
		var err error
		talk.ctx, talk.session, err = e.gate.Start(ctx, SessionConfig{
			ID: key.session, Task: key.task, Agent: key.agent.ID, Role: key.agent.Role, Level: key.agent.Level,
		})
		if err != nil {
			return nil, err
		}
	}
	if l.session != "" {
		e.all[key], e.current[l.session] = talk, talk
	}
	if l.facts != nil {
		talk.facts = l.facts
	}
	return talk, nil
}
