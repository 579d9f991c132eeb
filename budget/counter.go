package budget

import (
	"slices"

	"github.com/stilegate/stilegate/verdict"
)

// A counter is what this process knows of one record.
type counter struct {
	holding
	// stale bars the lease from use: it is wanted back, or may have been given
	// back by a write that seemed to fail.
	stale   bool
	busy    bool // a job is at the store, or about to be
	used    bool // since the last tick
	written bool // the record has changed since the job began
	per     verdict.Extent
	pins    int32         // jobs that have spent from the lease and may yet undo that
	changed chan struct{} // closed when busy or pins falls; nil if nobody waits
	seen    glimpse

	key, owner string
	of         *verdict.Budget // nil for a key or a share
}

// A holding is all that the store has yet to be told of a counter.
type holding struct {
	spare       units
	from, until moment // when the lease may be used
	last        moment // its latest use
	terms       terms  // those it was taken under
	size        units  // zero if there is no lease
	seq         uint64 // of the last write known to have landed
	taken       moment // real time
	owed        spend  // reported, and beyond the lease
}

// A glimpse is the room that a record had when it was last read. Until the
// record changes, later moments have as much.
type glimpse struct {
	terms terms
	at    moment
	room  units
}

// covers reports whether the lease can pay for need.
func (c *counter) covers(t *terms, now moment, need units) bool {
	return !c.spare.less(need) && now < c.until && now >= c.from && c.terms == *t && !c.stale && !c.busy
}

func (c *counter) take(now moment, amount units) {
	c.spare, c.last, c.used = c.spare.minus(amount), max(c.last, now), true
}

func (g *glimpse) shows(t *terms, now moment, need units) bool {
	return !g.room.zero() && !g.room.less(need) && now >= g.at && g.terms == *t
}

// unsettled reports whether the store has something to learn.
func (c *counter) unsettled() bool { return c.stale || !c.size.zero() || !c.owed.amount.zero() }

func (c *counter) wait() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *counter) signal() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// live returns the one counter that stands for c's key in this process. Accounts
// may point to counters that were dropped or never listed, which hold nothing.
func (l *Ledger) live(c *counter) *counter {
	if listed := l.counters[c.key]; listed != nil {
		return listed
	}
	c.holding, c.stale = holding{seq: l.seq}, false
	l.counters[c.key] = c
	return c
}

func (l *Ledger) dropIfEmpty(c *counter) {
	if !c.busy && c.pins == 0 && !c.unsettled() && c.seen.room.zero() && l.counters[c.key] == c {
		delete(l.counters, c.key)
	}
}

// giveBack replaces the holder's lease in r by what was spent of it, and
// reports whether there was one. Doing so again changes nothing, which makes
// it safe after a write that may or may not have landed.
func (h *holding) giveBack(r *record, holder uint64) bool {
	i := slices.IndexFunc(r.leases, func(l lease) bool { return l.holder == holder })
	if i < 0 {
		return false
	}
	switch l := r.leases[i]; {
	case l.seq > h.seq: // it seemed to fail, so nothing was let through on it
	case l.seq == h.seq && l.open:
		r.add(spend{h.last, h.size.minus(h.spare)})
	default:
		return false
	}
	r.leases = slices.Delete(r.leases, i, i+1)
	return true
}
