package budget

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"
)

// A moment is a time in microseconds since 1970, which unlike nanoseconds
// holds any date that a recording can.
type moment = int64

// terms are what a counter is held to. They are not stored, so those of a new
// policy apply at once to all that was spent.
type terms struct {
	cap    units
	window moment // 0 for good
}

// horizon is the latest moment whose spending no longer counts at now. All
// later spending does, the future's too, so a clock set back gains nothing.
func (t terms) horizon(now moment) moment {
	if t.window == 0 {
		return math.MinInt64
	}
	return now - t.window
}

// grain is how much too late spending may be dated: once by a lease, and once
// by merging.
func (t terms) grain() moment {
	if t.window == 0 {
		return maxLeaseAge.Microseconds()
	}
	return max(t.window/100, 1)
}

// A record is the stored state of one counter. Its methods do no I/O.
type record struct {
	owner  string
	share  units // the cap of a share's counter, for Usage
	spends []spend
	leases []lease
	quiet  moment // real time before which nobody takes a lease, as a call waits for room
}

type spend struct {
	at     moment
	amount units
}

// A lease counts as spent, at the last moment when it may be used, until its
// holder says how much of it was. So neither a crash nor a lost write loosens a cap.
type lease struct {
	spend
	holder, seq uint64
	// open is false if all was spent on taking it. Such a lease only lets its
	// holder undo a write that seemed to fail.
	open         bool
	taken, asked moment // real time; asked is 0 until someone wants it back
}

// add keeps the spends in order of time.
func (r *record) add(s spend) {
	if !s.amount.zero() {
		r.spends = slices.Insert(r.spends, r.firstFrom(s.at), s)
	}
}

func (r *record) firstFrom(at moment) int {
	i, _ := slices.BinarySearchFunc(r.spends, at, func(s spend, at moment) int { return cmp.Compare(s.at, at) })
	return i
}

// refund takes back a spend. It may have been dated later, never earlier.
func (r *record) refund(s spend) {
	for i := r.firstFrom(s.at); i < len(r.spends) && !s.amount.zero(); i++ {
		have := r.spends[i].amount
		r.spends[i].amount, s.amount = have.minus(s.amount), s.amount.minus(have)
	}
}

// tally returns what counts against the cap at now: spent, and leased.
func (r *record) tally(t terms, now moment) (spent, leased units) {
	horizon := t.horizon(now)
	for _, s := range r.spends[r.firstFrom(horizon+1):] {
		spent = spent.plus(s.amount)
	}
	for _, l := range r.leases {
		if l.at > horizon {
			leased = leased.plus(l.amount)
		}
	}
	return spent, leased
}

func (r *record) used(t terms, now moment) units {
	spent, leased := r.tally(t, now)
	return spent.plus(leased)
}

// awaited is how much of what counts at now is in leases that may yet come back.
func (r *record) awaited(t terms, now, clock moment) (sum units) {
	for _, l := range r.leases {
		if l.at > t.horizon(now) && l.answerable(clock) {
			sum = sum.plus(l.amount)
		}
	}
	return sum
}

func (l lease) answerable(clock moment) bool {
	return l.open && (l.asked == 0 || clock < l.asked+patience.Microseconds())
}

// whenFree returns when the window will have room for want, or the zero time
// if it never will.
func (r *record) whenFree(t terms, now moment, want units) time.Time {
	if t.window == 0 || t.cap.less(want) {
		return time.Time{}
	}
	all := record{spends: slices.Clone(r.spends)}
	for _, l := range r.leases {
		all.add(l.spend)
	}
	for _, s := range slices.Backward(all.spends[all.firstFrom(t.horizon(now)+1):]) {
		if want = want.plus(s.amount); t.cap.less(want) {
			return time.UnixMicro(s.at + t.window).UTC()
		}
	}
	return time.Time{}
}

// settleLeases turns into spending the leases that will not come back.
func (r *record) settleLeases(clock moment) {
	r.leases = slices.DeleteFunc(r.leases, func(l lease) bool {
		over := !l.open || clock-l.taken > forfeitAfter.Microseconds()
		if over {
			r.add(l.spend)
		}
		return over
	})
}

// compact merges neighbouring spends into the later one, so that a record has
// a few hundred at most. What has left the window is kept too, ever more
// coarsely, for a longer window or an earlier time.
func (r *record) compact(t terms, now moment) {
	kept := r.spends[:0]
	for _, s := range r.spends {
		if s.amount.zero() {
			continue
		}
		width, distance := t.grain(), now-s.at
		if len(r.spends) > 512 { // time keeps going backwards
			distance = max(distance, -distance)
		}
		if distance > t.window {
			width = max(width, distance/4)
		}
		// Cells that are powers of two nest, so repeated merging does not drift.
		shift := bits.Len64(uint64(width)) - 1
		if n := len(kept) - 1; n >= 0 && kept[n].at>>shift == s.at>>shift {
			kept[n] = spend{s.at, kept[n].amount.plus(s.amount)}
		} else {
			kept = append(kept, s)
		}
	}
	r.spends = kept
}

// leaseFor returns how much to lease for a charge, the charge included, when
// room is left. It is at most 1% of the cap, and falls to the bare charge as
// room runs out.
func (t terms) leaseFor(charge, room units) units {
	percent := t.cap.over(100)
	size := room.over(8).atMost(percent)
	if room.less(percent) || size.less(charge.plus(charge)) {
		return charge
	}
	return size
}
