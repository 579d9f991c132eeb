package budget

import (
	"context"
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// An Owner is who spends.
type Owner struct {
	Session string
	Task    string // if empty, the session is its own task
	Agent   string
	Role    string
	// Shares are further caps, by budget id, that a handoff puts on this session
	// and all below it together. Each has its budget's window and key.
	Shares map[string]verdict.Amount
	// Ancestors are all the sessions that handed the work down, in any order.
	// What the owner spends counts against their counters too, each one once.
	Ancestors []Owner
}

// An Account spends for one session. It is safe for use by many goroutines.
type Account struct {
	ledger   *Ledger
	owner    Owner
	bindings []*binding
}

// A binding is the counters on which an account pays one budget.
type binding struct {
	budget *verdict.Budget
	slots  []slot
	keyed  bool
}

type slot struct {
	c *counter
	terms
}

// Account returns the account of o, whose map and slice must not change
// afterwards. It does no I/O.
func (l *Ledger) Account(o Owner) *Account { return &Account{ledger: l, owner: o} }

// Close gives back the leases that are the session's alone. The others go back
// when they are idle. Reservations can still be settled afterwards.
func (a *Account) Close() error {
	l := a.ledger
	var jobs []*job
	l.mu.Lock()
	for _, b := range a.bindings {
		for _, s := range b.slots {
			own := s.c.owner == a.owner.Session || s.c.per == verdict.PerTask && len(a.owner.Ancestors) == 0
			if c := l.counters[s.c.key]; c != nil && own && lifetime(c.per, 0) > 0 {
				c.seen = glimpse{}
				jobs = append(jobs, &job{c: c})
			}
		}
	}
	a.bindings = nil
	delete(l.accounts, a)
	l.mu.Unlock()
	return l.flush(context.Background(), jobs)
}

func termsOf(b *verdict.Budget) terms {
	t := terms{cap: unitsOf(b.Cap).atMost(maxCap)}
	if b.Window > 0 {
		t.window = max(min(b.Window, longest).Microseconds(), 1)
	}
	return t
}

// bind returns the counters of a charge. The caller holds the lock.
func (a *Account) bind(charge *verdict.Charge) *binding {
	for _, b := range a.bindings {
		if b.budget != charge.Budget {
			continue
		}
		if charge.Key == "" {
			return b
		}
		keyed, suffix := &binding{budget: b.budget, keyed: true}, a.ledger.hash('k', charge.Key)
		for _, s := range b.slots {
			keyed.slots = append(keyed.slots, slot{&counter{key: s.c.key + suffix, owner: s.c.owner, per: s.c.per}, s.terms})
		}
		return keyed
	}
	b := &binding{budget: charge.Budget}
	a.ledger.addSlots(b, &a.owner, map[string]bool{})
	a.bindings = append(slices.DeleteFunc(a.bindings, func(old *binding) bool { return old.budget.ID == b.budget.ID }), b)
	a.ledger.accounts[a] = struct{}{}
	return a.bind(charge)
}

func (l *Ledger) addSlots(b *binding, o *Owner, visited map[string]bool) {
	add := func(per verdict.Extent, kind byte, owner string, t terms) {
		key := extentPrefix(b.budget.ID, per) + l.hash(kind, owner) + "/"
		if i := slices.IndexFunc(b.slots, func(s slot) bool { return s.c.key == key }); i >= 0 {
			b.slots[i].cap = b.slots[i].cap.atMost(t.cap)
		} else {
			c := &counter{key: key, owner: owner, per: per}
			if per != perShare {
				c.of = b.budget
			}
			b.slots = append(b.slots, slot{c, t})
		}
	}
	t := termsOf(b.budget)
	switch per := b.budget.Per; {
	case per == verdict.PerSession, per == verdict.PerTask && o.Task == "":
		add(per, 's', o.Session, t)
	case per == verdict.PerTask:
		add(per, 't', o.Task, t)
	case per == verdict.PerAgent:
		add(per, 'a', o.Agent, t)
	case per == verdict.PerRole:
		add(per, 'r', o.Role, t)
	default:
		add(verdict.PerFleet, 'f', "", t)
	}
	if share, ok := o.Shares[b.budget.ID]; ok {
		add(perShare, 's', o.Session, terms{unitsOf(share).atMost(maxCap), t.window})
	}
	// Ancestors that list their own ancestors again would cost exponential time.
	if len(o.Ancestors) > 0 && !visited[o.Session] {
		visited[o.Session] = true
		for i := range o.Ancestors {
			l.addSlots(b, &o.Ancestors[i], visited)
		}
	}
}
