package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// A shift is one caller's work at a desk. It goes on after a fault as a host
// would: it tries the step once more, and then takes the next.
type shift struct {
	*desk
	chat, helper, remote string // its sessions
	between              func() // runs before each step
	faults               []error
}

func (s *shift) try(step func() error) bool {
	if s.between != nil {
		s.between()
	}
	for range 2 {
		err := step()
		if faultIn(err) == nil {
			return err == nil
		}
		s.faults = append(s.faults, err)
	}
	return false
}

func (s *shift) call(ctx context.Context, session, tool string, c call) {
	s.try(func() error { return s.do(ctx, session, tool, c) })
}

func (s *shift) start(ctx context.Context, config enforce.SessionConfig) (inside context.Context, session *enforce.Session) {
	s.try(func() (err error) {
		inside, session, err = s.gate.Start(ctx, config)
		return err
	})
	return inside, session
}

// finish is for what cannot be tried twice.
func (s *shift) finish(closer func() error) bool {
	err := closer()
	if err != nil {
		s.faults = append(s.faults, err)
	}
	return err == nil
}

// work opens a gate, uses all that it keeps state for, and closes it.
func (d *desk) work(between func()) error {
	s := &shift{desk: d, chat: "chat", helper: "helper", remote: "remote", between: between}
	if s.try(d.open) {
		if ctx, chat := s.start(d.t.Context(), who(s.chat)); chat != nil {
			s.spend(ctx)
			s.delegate(ctx)
			s.handOff(ctx, chat)
			s.release(ctx)
			s.freeze(ctx)
			s.finish(chat.Close)
		}
		s.finish(d.gate.Close)
	}
	return errors.Join(s.faults...)
}

// converse is work that any number of callers can do at once on an open gate. A
// third of them are in one session, and race for its approvals.
func (d *desk) converse(random *rand.Rand) error {
	tag := fmt.Sprintf("-%x", random.Uint64())
	s := &shift{desk: d, chat: "chat" + tag, helper: "helper" + tag, remote: "remote" + tag}
	if random.IntN(3) == 0 {
		s.chat = "chat"
	}
	if ctx, chat := s.start(d.t.Context(), who(s.chat)); chat != nil {
		s.release(ctx)
		for range 4 { // small amounts come from a lease
			s.call(ctx, s.chat, "pay", call{Amount: 1 + random.IntN(15), Fails: random.IntN(4) == 0})
		}
		s.spend(ctx)
		s.delegate(ctx)
		s.handOff(ctx, chat)
		s.finish(chat.Close)
	}
	return errors.Join(s.faults...)
}

func (s *shift) spend(ctx context.Context) {
	s.call(ctx, s.chat, "get_order", call{Order: "A1"})
	s.call(ctx, s.chat, "refund", call{Order: "A1", Amount: 40, Fails: true})
	for range 3 { // the third is over the cap
		s.call(ctx, s.chat, "refund", call{Order: "A1", Amount: 40})
	}
	s.call(ctx, s.chat, "search", call{Amount: 5}) // from a lease
	s.call(ctx, s.chat, "search", call{Amount: 7, Fails: true})
	s.call(ctx, s.chat, "read_customer", call{})
}

func (s *shift) delegate(ctx context.Context) {
	ctx, helper := s.start(ctx, who(s.helper))
	if helper == nil {
		return
	}
	s.tell(s.chat, s.helper, "read_customer")
	s.call(ctx, s.helper, "search", call{Amount: 3})
	s.call(ctx, s.helper, "read_notes", call{})
	if s.finish(helper.Close) {
		s.tell(s.helper, s.chat, "read_notes")
	}
}

func (s *shift) handOff(ctx context.Context, chat *enforce.Session) {
	config := who(s.remote)
	if !s.try(func() (err error) {
		config.Token, err = chat.Handoff(ctx, enforce.Handoff{Agent: config.Agent, Role: config.Role})
		return err
	}) {
		return
	}
	away, remote := s.start(s.t.Context(), config)
	if remote == nil {
		return
	}
	defer s.finish(remote.Close)
	s.tell(s.chat, s.remote, "read_customer", "read_notes")
	s.call(away, s.remote, "refund", call{Order: "A1", Amount: 15})
	s.call(away, s.remote, "read_mail", call{})
	var receipt string
	answer := []byte("done")
	if s.try(func() (err error) { receipt, err = remote.Result(away, answer); return err }) &&
		s.try(func() error { _, err := chat.Receive(ctx, receipt, answer); return err }) {
		s.tell(s.remote, s.chat, "read_mail")
	}
}

// release has a call held and approved, and tries it more often than it may run.
func (s *shift) release(ctx context.Context) {
	wire := call{Order: "A1", Amount: 2}
	var id string
	s.try(func() error {
		err := s.do(ctx, s.chat, "wire", wire)
		if r, ok := errors.AsType[*enforce.Refusal](err); ok {
			id = r.ID
		}
		return err
	})
	if id != "" {
		s.see(sighting{Approved: id})
		s.try(func() error { return s.approve(ctx, id) })
	}
	s.call(ctx, s.chat, "wire", wire)
	s.call(ctx, s.chat, "wire", wire)
}

// approve does not mind that another caller came first.
func (d *desk) approve(ctx context.Context, id string) error {
	_, err := d.gate.Inbox().Approve(ctx, id, nil)
	if err != nil {
		if held, _ := d.gate.Inbox().Get(ctx, id); held != nil && held.State != approval.Pending {
			return nil
		}
	}
	return err
}

// freeze has the session frozen by a person and by a rule, and lifts each.
func (s *shift) freeze(ctx context.Context) {
	s.halted = true
	s.frozenAfter = s.try(func() error {
		return s.gate.Freeze(ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: s.chat, Reason: "drill"})
	})
	s.call(ctx, s.chat, "search", call{Amount: 1})
	s.try(s.lift)

	s.try(func() error {
		err := s.do(ctx, s.chat, "wipe", call{})
		if r, ok := errors.AsType[*enforce.Refusal](err); ok && r.Verdict == verdict.Freeze && r.Unwrap() == nil {
			s.halted, s.frozenAfter = true, true
		}
		return err
	})
	s.call(ctx, s.chat, "search", call{Amount: 1})
	s.try(s.lift)
	s.call(ctx, s.chat, "search", call{Amount: 2})
}

// lift lifts every freeze.
func (d *desk) lift() error {
	all, err := d.gate.Frozen(d.t.Context())
	for _, f := range all {
		d.halted, d.frozenAfter = false, false
		err = errors.Join(err, d.gate.Unfreeze(d.t.Context(), f.Extent, f.Name, nil))
	}
	return err
}
