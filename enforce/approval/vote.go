package approval

import (
	"context"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// Approve adds an approval, and returns the call as it then stands. The key
// must be that of a person whom the call still needs. It may be nil in a policy
// without people, where whoever owns the state decides.
func (in *Inbox) Approve(ctx context.Context, id string, key *person.Key) (*Held, error) {
	h, roster, err := in.get(ctx, id)
	if err != nil {
		return nil, err
	}
	p, err := roster.approver(h, key)
	if err != nil {
		return nil, err
	}
	vote := Vote{By: p.Name, Approves: true}
	if !roster.ownerDecides() {
		if vote.Signature, err = key.Sign(PurposeApprove, h.statement()); err != nil {
			return nil, err
		}
	}
	return in.cast(ctx, h, vote)
}

// CanApprove returns why [Inbox.Approve] would refuse this key, or nil.
func (in *Inbox) CanApprove(ctx context.Context, id string, key *person.Key) error {
	h, roster, err := in.get(ctx, id)
	if err == nil {
		_, err = roster.approver(h, key)
	}
	return err
}

// approver returns the key's person, if the call still needs them.
func (r *Roster) approver(h *Held, key *person.Key) (p policy.Person, err error) {
	if h.State != Pending {
		return p, h.tooLate()
	}
	if p, err = r.find(key); err != nil {
		return p, err
	}
	statement, missing := h.statement(), r.unmet(h)
	if slices.ContainsFunc(h.Votes, func(v Vote) bool { return v.Signature.By(p.Key, PurposeApprove, statement) }) {
		return p, fmt.Errorf("%s has approved it already; it still needs %s", p.Name, Describe(missing))
	}
	if !slices.ContainsFunc(missing, func(need policy.Approvers) bool { return fits(p, need) || r.ownerDecides() && !need.User }) {
		return p, fmt.Errorf("%s cannot approve it: it needs %s", p.Name, Describe(missing))
	}
	return p, nil
}

// Reject refuses a call that has not run yet. The reason reaches the agent, and
// the log. Since a rejection only tightens, the state's owner needs no key.
func (in *Inbox) Reject(ctx context.Context, id string, key *person.Key, reason string) (*Held, error) {
	h, roster, err := in.get(ctx, id)
	if err != nil {
		return nil, err
	}
	vote := Vote{By: owner, Reason: reason}
	if key != nil && len(roster.People) > 0 {
		if vote.By, err = roster.Who(key); err == nil {
			vote.Signature, err = key.Sign(PurposeReject, h.statement())
		}
		if err != nil {
			return nil, err
		}
	}
	return in.cast(ctx, h, vote)
}

// Answer reports what the person in the conversation said to a call that asks
// them. The host program must have asked them itself, never through the agent.
// Where a role runs commands outside the sandbox, a yes counts only in the gate
// that was told it, and any other asks again.
func (in *Inbox) Answer(ctx context.Context, id string, approves bool, reason string) (*Held, error) {
	h, roster, err := in.get(ctx, id)
	if err != nil {
		return nil, err
	}
	if h.State != Pending {
		return nil, h.tooLate()
	}
	if !h.AsksUser() {
		return nil, fmt.Errorf("held call %s does not wait for the user: it needs %s", h.ID, Describe(roster.unmet(h)))
	}
	return in.cast(ctx, h, Vote{By: "user", User: true, Approves: approves, Reason: reason})
}

func (h *Held) tooLate() error { return fmt.Errorf("held call %s is %s", h.ID, h.State) }

const maxReason = 2000

func (in *Inbox) cast(ctx context.Context, shown *Held, vote Vote) (h *Held, err error) {
	if len(vote.Reason) > maxReason {
		return nil, fmt.Errorf("the reason is longer than %d bytes", maxReason)
	}
	err = in.step(func() (err error) {
		h, err = in.record(ctx, shown, vote)
		return err
	})
	return h, err
}

// record logs an approval and then stores it, and a rejection the other way
// round, so that a crash between the two leaves the gate stricter.
func (in *Inbox) record(ctx context.Context, shown *Held, vote Vote) (h *Held, err error) {
	vote.Time = in.store.Now().UTC()
	event := &audit.Event{Kind: "approval", Time: vote.Time, Agent: shown.Agent, Session: shown.Session, Task: shown.Task, Body: struct {
		Held      string `json:"held"`
		Tool      string `json:"tool"`
		Rule      string `json:"rule"`
		Statement string `json:"statement"`
		Vote
	}{shown.ID, shown.Tool, shown.Rule, string(shown.statement()), vote}}
	if vote.Approves {
		if err := in.log(event); err != nil {
			return nil, err
		}
		if vote.User {
			in.witness.note(agreed, shown)
		}
	}
	err = in.store.Update(ctx, func(tx store.Tx) error {
		if h, err = load(tx, shown.ID, in.store.Now()); err != nil {
			return err
		}
		roster, err := loadRoster(tx, h.Policy.Name)
		if err != nil {
			return err
		}
		if !h.open() {
			return h.tooLate()
		}
		if h.Votes = append(h.Votes, vote); !vote.Approves {
			h.State = Rejected
		} else if len(roster.unmet(h)) == 0 {
			h.State = Approved
		}
		return save(tx, h, in.store.Now())
	})
	if err == nil && !vote.Approves {
		in.spent.add(h.ID, false, vote.Time)
		err = in.log(event)
	}
	return h, err
}
