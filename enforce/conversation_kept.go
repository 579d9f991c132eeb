package enforce

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/stilegate/stilegate/enforce/internal/facts"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

const (
	conversationPrefix = "eval/session/"
	// maxConversations is how many an evaluator keeps open.
	maxConversations = 4096
)

// A keptConversation lets a later line go on with the session, or name it as a
// parent, once this run has closed it or in another run.
type keptConversation struct {
	Version int             `json:"version"`
	Task    string          `json:"task,omitempty"`
	Parent  string          `json:"parent,omitempty"`
	Agent   verdict.Agent   `json:"agent"`
	Facts   json.RawMessage `json:"facts,omitempty"`
}

func keptKey(id string) string { return conversationPrefix + grantID(session.Key{ID: id}) }

func (e *Evaluator) keep(ctx context.Context, talk *conversation) error {
	value, err := json.Marshal(keptConversation{1, talk.task, talk.parent, talk.agent, talk.facts.JSON})
	if err != nil {
		return err
	}
	return e.gate.store.Update(ctx, func(tx store.Tx) error {
		return tx.Put(keptKey(talk.session.id), value, session.Retention)
	})
}

// kept returns the key and facts that were kept for a session, or nil.
func (e *Evaluator) kept(ctx context.Context, id string) (talk *conversation, _ error) {
	err := e.gate.store.View(ctx, func(r store.Reader) error {
		value, err := r.Get(keptKey(id))
		if err != nil || value == nil {
			return err
		}
		var kept keptConversation
		if json.Unmarshal(value, &kept) != nil || kept.Version != 1 {
			return errors.New("the session's last line is not stored in format 1")
		}
		known, err := facts.Parse(kept.Facts)
		talk = &conversation{conversationKey: conversationKey{id, kept.Task, kept.Parent, kept.Agent}, facts: known, stored: true}
		return err
	})
	return talk, err
}

// last returns the conversation of a session's last line, or nil. Unless it is
// open, it has no session.
func (e *Evaluator) last(ctx context.Context, id string) (*conversation, error) {
	if talk := e.current[id]; talk != nil || id == "" {
		return talk, nil
	}
	return e.kept(ctx, id)
}

// makeRoom closes the conversations that have been idle longest, while too many
// are open. No line ends a session, and a pipe can run for months.
func (e *Evaluator) makeRoom(ctx context.Context) (err error) {
	for err == nil && e.idle.Len() > maxConversations {
		old := e.idle.Remove(e.idle.Front()).(*conversation)
		if e.current[old.session.id] == old {
			if e.ownGate {
				err = e.keep(ctx, old)
			}
			delete(e.current, old.session.id)
		}
		if e.all[old.conversationKey] == old {
			delete(e.all, old.conversationKey)
		}
		err = errors.Join(err, old.session.Close())
	}
	return err
}
