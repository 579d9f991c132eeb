package approval

import (
	"context"
	"errors"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
)

// A Keeper is the gate's side of an [Inbox]: it parks calls and releases them.
type Keeper struct {
	inbox   Inbox
	holdFor time.Duration
}

// NewKeeper returns the keeper of the calls in s, which expire after holdFor.
// log must return only once the event is durable. step runs what logs and stores
// one vote, so that the caller can keep both open until it returns.
func NewKeeper(s store.Store, holdFor time.Duration, log func(*audit.Event) error, step func(func() error) error) *Keeper {
	return &Keeper{Inbox{s, log, step, newWitness(), newSpent(holdFor)}, holdFor}
}

// Inbox returns the people's side.
func (k *Keeper) Inbox() *Inbox { return &k.inbox }

// now is the store's time, so that a call expires at once on every machine.
func (k *Keeper) now() time.Time { return k.inbox.store.Now() }

// Peek returns the request that stands for call.Act, or nil. It changes nothing.
func (k *Keeper) Peek(ctx context.Context, call *Held, roster *Roster) (h *Held, err error) {
	err = k.inbox.store.View(ctx, func(r store.Reader) error {
		h, _, err = k.standing(r, call, roster)
		return err
	})
	if h != nil && h.State == Used {
		h = nil
	}
	return h, err
}

// AskedAt returns the Time of the latest request with call.Given, or zero.
func (k *Keeper) AskedAt(ctx context.Context, call *Held) (at time.Time, err error) {
	err = k.inbox.store.View(ctx, func(r store.Reader) error {
		value, err := r.Get(givenKeys + call.Given)
		if value != nil {
			err = at.UnmarshalText(value)
		}
		return err
	})
	return at, err
}

// standing returns the latest request for the call's act as it stands under
// roster, and whether that differs from what is stored. An agent outside the
// sandbox can write the store, so the store has no say in who must approve.
func (k *Keeper) standing(r store.Reader, call *Held, roster *Roster) (h *Held, stale bool, err error) {
	if h, err = loadAct(r, call.Act, k.now()); h == nil || err != nil {
		return nil, false, err
	}
	if h.State == Used || h.State == Rejected {
		k.inbox.spent.add(h.ID, false, k.now())
	}
	// Recorded calls bring their own clock.
	late := !k.now().Before(h.Expires) || max(age(h.ID, k.now()), call.Time.Sub(h.Time)) >= k.holdFor
	switch {
	case h.State == Rejected && late:
		return nil, false, nil
	case h.open() && late:
		h.State = Expired
	case h.open() && k.inbox.spent.has(h.ID):
		return nil, false, nil
	case h.open():
		was, votes := h.State, len(h.Votes)
		if roster.Unconfined && needsUser(call.Needs) && !k.inbox.witness.vouch(h, call) {
			return nil, false, nil
		}
		if h.State, h.Needs = Approved, call.Needs; len(roster.unmet(h)) > 0 {
			h.State = Pending
		}
		stale = h.State != was || len(h.Votes) != votes
	}
	return h, stale || h.State == Expired, nil
}

// Hold returns the request that stands for call.Act, and parks call as a new
// one if none does. An expired request is returned once, and a rejected one
// until it would have expired; after that the act can be asked for again.
// If the agent has too much waiting, the error is [ErrFull].
func (k *Keeper) Hold(ctx context.Context, call *Held, roster *Roster) (h *Held, isNew bool, err error) {
	err = k.inbox.store.Update(ctx, func(tx store.Tx) error {
		var stale bool
		if h, stale, err = k.standing(tx, call, roster); err != nil {
			return err
		}
		if isNew = h == nil || h.State == Used; isNew {
			if h != nil {
				call.RanBefore = h.RanBefore
			}
			h = call
			return k.park(tx, call)
		}
		if h.State == Expired {
			err = tx.Delete(actKeys + h.Act)
		}
		if stale {
			err = errors.Join(err, save(tx, h, k.now()))
		}
		return err
	})
	return h, isNew, err
}

// park stores a new request.
func (k *Keeper) park(tx store.Tx, h *Held) error {
	now := k.now()
	h.ID, h.State, h.Size, h.Expires = newID(now), Pending, len(h.Args), now.Add(k.holdFor).UTC()
	if err := save(tx, h, now); err != nil {
		return err
	}
	if needsUser(h.Needs) {
		k.inbox.witness.note(asked, h)
	}
	err := tx.Put(actKeys+h.Act, []byte(h.ID), h.ttl(now))
	if err == nil && h.Given != "" {
		err = tx.Put(givenKeys+h.Given, h.Time.AppendFormat(nil, time.RFC3339Nano), h.ttl(now))
	}
	if err == nil && h.Size > inlineArgs {
		err = tx.Put(argsKeys+h.ID, h.Args, h.ttl(now))
	}
	return err
}

// ErrSpent says that an approval was used, rejected or expired in the meantime.
var ErrSpent = errors.New("the approval is no longer there to use")

// Use spends an approval that [Keeper.Peek] has shown. Of any number of callers,
// in any process, one succeeds.
func (k *Keeper) Use(ctx context.Context, id string, roster *Roster) error {
	err := k.inbox.store.Update(ctx, func(tx store.Tx) error {
		h, err := load(tx, id, k.now())
		if err != nil {
			return err
		}
		if !h.open() || k.inbox.spent.has(id) || len(roster.unmet(h)) > 0 {
			return ErrSpent
		}
		h.State, h.RanBefore = Used, k.now().UTC()
		return save(tx, h, k.now())
	})
	if err == nil && k.inbox.spent.add(id, true, k.now()) {
		return ErrSpent
	}
	return err
}
