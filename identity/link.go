package identity

import (
	"maps"
	"slices"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// MaxDepth is the most links that a chain can have.
const MaxDepth = 64

// A Link is the authority of one agent in a chain. In a request, a zero field
// but Level gets the default that its comment gives.
type Link struct {
	ID    string // what the grant is revoked by; random by default
	Agent string
	Role  string
	Level int
	// Key is the agent's. By default the authority derives one from its secret.
	Key PublicKey
	// Session is empty in a handoff, whose receiver chooses it.
	Session string
	Task    string // by default the sender's
	// Scope is by default the sender's. Nil at the head of a chain is no bound.
	Scope *verdict.Matcher
	// PassesOn is what the agent may hand over although it may not use it.
	PassesOn *verdict.Matcher
	// Shares caps what the agent and those after it spend, by budget id. The
	// caps of earlier links hold as well.
	Shares map[string]verdict.Amount
	// Depth is how many links may follow, counting this one, so that with 1
	// the agent cannot hand work on. By default it is as many as possible.
	Depth int
	// Until ends the grant, to the second. It is never renewed. By default it
	// is the sender's, and zero at the head of a chain is no end.
	Until time.Time
}

// Offer returns the most that the link's holder can hand over, or nil for no bound.
func (l *Link) Offer() *verdict.Matcher {
	if l.Scope == nil || l.PassesOn == nil {
		return l.Scope
	}
	return l.Scope.Join(l.PassesOn)
}

// follow fills in the defaults that l takes from sender, which may be nil.
func (l *Link) follow(sender *Link) {
	if sender == nil {
		sender = &Link{Depth: MaxDepth + 1}
	}
	if l.Task == "" {
		l.Task = sender.Task
	}
	if l.Scope == nil {
		l.Scope = sender.Scope
	}
	if l.Depth == 0 {
		l.Depth = sender.Depth - 1
	}
	if l.Until.IsZero() {
		l.Until = sender.Until
	}
	l.Until = l.Until.Truncate(time.Second)
	l.Shares = maps.Clone(l.Shares)
}

// check refuses a link that cannot follow the links before it. The sender and
// the receiver of a handoff both run it.
func (l *Link) check(before []Link) error {
	if len(before) > 0 {
		if err := l.narrows(&before[len(before)-1]); err != nil {
			return err
		}
	}
	if l.Depth < 1 || l.Depth > MaxDepth {
		return refuse(errInvalid, "depth %d is not from 1 to %d", l.Depth, MaxDepth)
	}
	if len(l.Shares) == 0 {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(l.Shares)) {
		share := l.Shares[id]
		if share.IsNeg() {
			return refuse(errInvalid, "the share of budget %q is negative", id)
		}
		for i := range before {
			if most, ok := before[i].Shares[id]; ok && share.Cmp(most) > 0 {
				return refuse(ErrWidens, "a share of %s of budget %q is more than the %s that %q has", share, id, most, before[i].Agent)
			}
		}
	}
	return nil
}

func (l *Link) narrows(sender *Link) error {
	switch {
	case sender.Depth == 1:
		return refuse(ErrWidens, "%q may not hand work on: its chain is at its greatest depth", sender.Agent)
	case l.Depth >= sender.Depth:
		return refuse(ErrWidens, "depth %d is more than the %d that %q has left", l.Depth, sender.Depth-1, sender.Agent)
	case l.Level > sender.Level:
		return refuse(ErrWidens, "level %d is above level %d of %q", l.Level, sender.Level, sender.Agent)
	case !sender.Until.IsZero() && (l.Until.IsZero() || l.Until.After(sender.Until)):
		return refuse(ErrWidens, "it would outlast the grant of %q, which ends at %s", sender.Agent, stamp(sender.Until))
	case sender.Scope == nil:
		return nil
	case !sender.Scope.Delegate(l.Role):
		return refuse(ErrWidens, "%q does not delegate to role %q", sender.Agent, l.Role)
	case l.Scope == nil:
		return refuse(ErrWidens, "it has no bound, and %q has one", sender.Agent)
	case l.Scope == sender.Scope && (l.PassesOn == nil || l.PassesOn == sender.PassesOn):
		return nil
	}
	excess, _ := l.Offer().Within(sender.Offer())
	// A role has its own delegates, who get no more than this link has to give.
	if excess.Delegates = nil; !excess.IsZero() {
		return refuse(ErrWidens, "%q neither has nor passes on %s", sender.Agent, excess)
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
