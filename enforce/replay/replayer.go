package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/enforce/internal/session"
	"github.com/stilegate/stilegate/enforce/internal/state"
	"github.com/stilegate/stilegate/enforce/internal/trail"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A replayer judges the decisions of a log again, under another policy. It runs
// and keeps nothing.
//
// A log's order is not quite that in which concurrent calls took their budgets
// or finished. So a budget, a loop or a freeze answers as it did in the log
// until the policy, or a changed verdict, gives it cause to answer otherwise.
// From then on it is worked out in the log's order.
type replayer struct {
	policy  *policy.Policy
	defined map[string]string
	metered map[string]bool // by budget id
	root    string          // for decisions whose own is not in the log
	secret  state.Secret

	scratch  *state.State
	ledger   *budget.Ledger
	memories *session.Manager

	stages  map[string]*stage // by root
	eras    map[eraKey]*era
	seats   seats
	running map[audit.ID]*running
	upset   map[string]bool // budgets that have not been spent as in the log
	freezes replayedFreezes

	trial judge.Trial
}

// A rejudged is what a policy makes of a recorded decision.
type rejudged struct {
	verdict.Decision
	// Changed is set if the verdict differs, or the conditions under which the call runs.
	Changed bool
	// Unjudged says why the call cannot be judged again. It then counts as recorded.
	Unjudged string
}

func newReplayer(p *policy.Policy, root string, secret state.Secret) *replayer {
	scratch := state.Dry()
	return &replayer{
		policy: p, defined: p.Written().Definitions(), metered: meteredBudgets(p), root: root, secret: secret, scratch: scratch,
		ledger: budget.Open(scratch.Store, scratch.Secret.Key("budget")), memories: session.NewManager(scratch.Store, scratch.Secret.Key("session")),
		stages: map[string]*stage{}, eras: map[eraKey]*era{}, seats: newSeats(), running: map[audit.ID]*running{}, upset: map[string]bool{},
		freezes: replayedFreezes{logged: map[freezeTarget]*loggedFreeze{}, added: map[freezeTarget]bool{}},
	}
}

func (r *replayer) close() error {
	return errors.Join(r.memories.Close(), r.ledger.Close(), r.scratch.Close())
}

// next takes the log's next entry, read with its secret and unmasked. Give it
// every entry from the first. For one that is no decision it returns the zero value.
func (r *replayer) next(ctx context.Context, e *audit.Entry) (again rejudged, err error) {
	if e.Content != nil && e.Content.Whole != nil {
		err = uncut(e)
	}
	switch {
	case err != nil:
	case e.Decision != nil:
		again, err = r.decision(ctx, e)
	case e.Outcome != nil:
		err = r.outcome(ctx, e)
	default:
		err = r.event(ctx, e)
	}
	if err != nil {
		err = fmt.Errorf("replaying entry %d: %w", e.Index, err)
	}
	return again, err
}

// uncut restores an entry that was too long for the log.
func uncut(e *audit.Entry) error {
	switch {
	case e.Decision != nil:
		return json.Unmarshal(e.Content.Whole, e.Decision)
	case e.Outcome != nil:
		return json.Unmarshal(e.Content.Whole, e.Outcome)
	}
	var body json.RawMessage
	e.Event.Body = &body
	err := json.Unmarshal(e.Content.Whole, e.Event)
	e.Event.Body = body
	return err
}

func (r *replayer) event(ctx context.Context, e *audit.Entry) error {
	body, _ := e.Event.Body.(json.RawMessage)
	if body == nil {
		return nil
	}
	switch e.Kind {
	case "grant", "handoff", "acceptance", "invitation":
		var grant trail.Grant
		if err := json.Unmarshal(body, &grant); err != nil {
			return err
		}
		if grant.Basis != nil {
			if err := grant.Basis.Unseal(r.secret); err != nil {
				return err
			}
			if err := r.begin(keyOfEra(e.ID, grant.Policy), grant.Basis); err != nil {
				return err
			}
		}
		return r.granted(ctx, e.Event, &grant)
	case "usage":
		return r.usage(ctx, e.Event, body)
	case "freeze", "unfreeze":
		return r.freezes.note(e.Kind, body)
	}
	return nil
}
