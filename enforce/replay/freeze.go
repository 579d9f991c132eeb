package replay

import (
	"encoding/json"
	"iter"

	"github.com/stilegate/stilegate/budget"
	"github.com/stilegate/stilegate/enforce/internal/freeze"
	"github.com/stilegate/stilegate/verdict"
)

// replayedFreezes is how the freezes under a policy differ from those in the log.
type replayedFreezes struct {
	logged map[freezeTarget]*loggedFreeze
	added  map[freezeTarget]bool // which last until the log lifts one of the same target
}

type freezeTarget struct {
	extent verdict.Extent
	name   string
}

type loggedFreeze struct {
	by     string
	spared bool // the policy would not have imposed it
}

func targetsOf(lineage []budget.Owner) iter.Seq[freezeTarget] {
	return func(yield func(freezeTarget) bool) {
		for i := range lineage {
			for extent := range verdict.PerFleet + 1 {
				if !yield(freezeTarget{extent, freeze.NameOf(&lineage[i], extent)}) {
					return
				}
			}
		}
	}
}

func (f *replayedFreezes) note(kind string, body json.RawMessage) error {
	var event struct {
		verdict.Frozen
		Lifted verdict.Frozen `json:"frozen"`
	}
	err := json.Unmarshal(body, &event)
	if kind == "freeze" {
		f.logged[freezeTarget{event.Extent, event.Name}] = &loggedFreeze{by: event.By}
	} else {
		target := freezeTarget{event.Lifted.Extent, event.Lifted.Name}
		delete(f.logged, target)
		delete(f.added, target)
	}
	return err
}

// cover reports whether a freeze that is not in the log stops the session.
func (f *replayedFreezes) cover(lineage []budget.Owner) bool {
	if len(f.added) == 0 {
		return false
	}
	for target := range targetsOf(lineage) {
		if f.added[target] {
			return true
		}
	}
	return false
}

// spare reports whether the policy would have imposed none of the freezes that stopped the session.
func (f *replayedFreezes) spare(lineage []budget.Owner) (spared bool) {
	for target := range targetsOf(lineage) {
		if logged := f.logged[target]; logged != nil {
			if spared = logged.spared; !spared {
				return false
			}
		}
	}
	return spared
}

// impose compares the freeze that a call brought about with the one that it would.
func (f *replayedFreezes) impose(p *past, d *verdict.Decision) {
	freezes, froze := d.Verdict == verdict.Freeze, p.Verdict == verdict.Freeze
	if !freezes && !froze || freezes && froze && p.era.same {
		return
	}
	want := freezeTarget{d.Freezes, freeze.NameOf(&p.seat.lineage[0], d.Freezes)}
	for target := range targetsOf(p.seat.lineage[:1]) {
		if logged := f.logged[target]; froze && logged != nil && logged.by == "rule "+p.Rule {
			logged.spared = !freezes || target != want
		}
	}
	// A freeze that was only observed would be only observed again.
	if logged := f.logged[want]; freezes && (!froze || !p.Observed) && (logged == nil || logged.spared) {
		f.added[want] = true
	}
}
