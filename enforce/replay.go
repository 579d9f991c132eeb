package enforce

import (
	"cmp"
	"context"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// A Replayer judges the decisions of a log again, under another policy. It runs
// and keeps nothing, and is for one goroutine. Package replay is built on it.
//
// A log's order is not quite that in which concurrent calls took their budgets
// or finished. So a budget, a loop or a freeze answers as it did in the log
// until the policy, or a changed verdict, gives it cause to answer otherwise.
// From then on it is worked out in the log's order.
type Replayer struct {
	config  Config
	gate    *Gate             // keeps the budgets and the sessions' memories
	stages  map[string]*stage // by root
	defined map[string]string
	places  cipher.AEAD

	eras    map[eraKey]*era
	seats   seats
	running map[audit.ID]*running
	upset   map[string]bool // budgets that have not been spent as in the log
	freezes replayedFreezes

	call Call
}

// A Rejudged is what a policy makes of a recorded decision.
type Rejudged struct {
	verdict.Decision
	// Changed is set if the verdict differs, or the conditions under which the call runs.
	Changed bool
	// Unjudged says why the call cannot be judged again. It then counts as recorded.
	Unjudged string
}

// NewReplayer returns a replayer for config.Policy. It needs the secret of the
// log's state. Root serves only for decisions whose own root is not in the log.
func NewReplayer(ctx context.Context, config Config) (*Replayer, error) {
	config.Dir = cmp.Or(config.Dir, defaultDir)
	secret, err := config.secret()
	if err != nil {
		return nil, err
	}
	r := &Replayer{
		config: config, places: secret.placeCipher(), stages: map[string]*stage{}, eras: map[eraKey]*era{}, seats: newSeats(),
		running: map[audit.ID]*running{}, upset: map[string]bool{},
		freezes: replayedFreezes{logged: map[freezeTarget]*loggedFreeze{}, added: map[freezeTarget]bool{}},
	}
	first, err := r.stageAt(ctx, config.Root)
	if err != nil {
		return nil, err
	}
	r.gate, r.defined = first.Gate, config.Policy.Definitions()
	return r, nil
}

func (r *Replayer) stageAt(ctx context.Context, root string) (*stage, error) {
	if r.stages[root] == nil {
		e, err := DryRun(ctx, Config{Policy: r.config.Policy, Root: root})
		if err != nil {
			return nil, err
		}
		st := &stage{Gate: e.gate, session: Session{gate: e.gate}, own: map[verdict.Agent]*reach{}}
		st.ctx, r.stages[root] = st.session.Context(context.WithoutCancel(ctx)), st
	}
	return r.stages[root], nil
}

// Close frees what the replayer holds.
func (r *Replayer) Close() (err error) {
	for _, g := range r.stages {
		err = errors.Join(err, g.Close())
	}
	return err
}

// Next takes the log's next entry, read with its secret and unmasked. Give it
// every entry from the first. For one that is no decision it returns the zero value.
func (r *Replayer) Next(ctx context.Context, e *audit.Entry) (again Rejudged, err error) {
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

func (r *Replayer) event(ctx context.Context, e *audit.Entry) error {
	body, _ := e.Event.Body.(json.RawMessage)
	if body == nil {
		return nil
	}
	switch e.Kind {
	case "grant", "handoff", "acceptance", "invitation":
		var grant loggedGrant
		if err := json.Unmarshal(body, &grant); err != nil {
			return err
		}
		if grant.Basis != nil {
			if err := grant.Basis.unseal(r.places); err != nil {
				return err
			}
			if err := r.begin(ctx, keyOfEra(e.ID, grant.Policy), grant.Basis); err != nil {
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

// An era is the time of one policy in one process.
type era struct {
	*basis
	stage *stage
	same  bool // it is the very policy that is being tried
	// labels and tables are those that the two policies define differently.
	labels, tables []string
}

type eraKey struct {
	writer [10]byte
	policy string
}

func keyOfEra(id audit.ID, policy string) eraKey { return eraKey{[10]byte(id[:]), policy} }

func (r *Replayer) begin(ctx context.Context, key eraKey, b *basis) (err error) {
	e := &era{basis: b, same: key.policy == r.config.Policy.ID().Hash}
	if e.stage, err = r.stageAt(ctx, b.Root); err != nil {
		return err
	}
	for _, parts := range []map[string]string{b.Defined, r.defined} {
		for part := range parts {
			switch kind, name, _ := strings.Cut(part, ":"); {
			case r.alike(e, part):
			case kind == "label" && !slices.Contains(e.labels, name):
				e.labels = append(e.labels, name)
			case kind == "remember" && !slices.Contains(e.tables, name):
				e.tables = append(e.tables, name)
			}
		}
	}
	r.eras[key], r.eras[eraKey{writer: key.writer}] = e, e
	return nil
}

// alike reports whether both policies define a label, table, budget or guard in the same words.
func (r *Replayer) alike(e *era, part string) bool {
	return e.same || e.Defined[part] == r.defined[part]
}

// eraOf takes a policy that the log does not describe to define everything differently.
func (r *Replayer) eraOf(ctx context.Context, e *audit.Entry) (*era, error) {
	key := keyOfEra(e.ID, e.Decision.Policy.Hash)
	if known := r.eras[key]; known != nil {
		return known, nil
	}
	b := *cmp.Or(r.eras[eraKey{writer: key.writer}], &era{basis: &basis{place: place{Root: r.config.Root}}}).basis
	b.Defined = nil
	err := r.begin(ctx, key, &b)
	return r.eras[key], err
}
