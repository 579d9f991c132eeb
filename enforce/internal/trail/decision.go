// Package trail says what the gate keeps in and beside its log so that a call can
// be judged again later. The gate writes these forms, and a replay reads them.
package trail

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/verdict"
)

// Circumstances are kept beside the few decisions that cannot be judged again
// from their arguments, facts and remembered values alone.
type Circumstances struct {
	Unjudged bool          `json:"unjudged,omitempty"` // it was refused whatever the rules said
	Vetoed   bool          `json:"vetoed,omitempty"`   // its adapter refused what the rules let through
	Hidden   string        `json:"tool,omitempty"`     // the tool's name, if the entry hides it
	Carried  []string      `json:"carried,omitempty"`  // by the arguments before conditions changed them
	Unknown  []string      `json:"unknown,omitempty"`  // live facts that could not be had
	Steps    uint64        `json:"steps,omitempty"`    // see [judge.Trial.StepsHash]
	Undone   *judge.Undone `json:"undone,omitempty"`
	SetAt    time.Time     `json:"set_at,omitzero"` // see [judge.Trial.Backdate]
	URL      string        `json:"url,omitempty"`   // where a request went whose arguments are not kept, less its query
}

// Keep gathers what a decision rests on. Of more, the caller sets what the trial
// cannot tell: Unjudged, Vetoed, Hidden and URL.
func Keep(content *audit.Content, t *judge.Trial, more Circumstances) (err error) {
	content.Args, content.Facts = t.Given, t.Facts.JSON
	if t.Changed {
		content.Changed = t.Judged
	}
	if t.First != nil {
		more.Carried, more.Steps, more.Undone, more.SetAt = t.First.Carried, t.First.Steps, t.First.Undone, t.SetAt
	} else if !more.Unjudged {
		more.Steps = t.StepsHash()
	}
	for _, f := range t.Live {
		if _, unknown := t.Action.Facts[f.Name].(verdict.Unknown); unknown {
			more.Unknown = append(more.Unknown, f.Name)
		}
	}
	if more.Unjudged || more.Vetoed || more.Hidden != "" || more.URL != "" || more.Steps != 0 || more.Carried != nil || more.Unknown != nil || more.Undone != nil || !more.SetAt.IsZero() {
		if content.Data, err = json.Marshal(more); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(t.Acts, func(a judge.Act) bool { return a.Plan.ReadsCalls() }) {
		if content.Calls, err = json.Marshal(t.Action.Session.Calls); err != nil {
			return err
		}
	}
	if seen := t.Seen(); seen != nil {
		content.Seen, _, err = canon.Exact(seen)
	}
	return err
}

// ConditionNames lists the conditions for the log, which holds no values.
func ConditionNames(terms *verdict.Conditions) (names []string) {
	if terms == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(terms.Set)) {
		names = append(names, "set:"+name)
	}
	if terms.Timeout > 0 {
		names = append(names, "timeout:"+terms.Timeout.String())
	}
	for _, to := range terms.Notify {
		names = append(names, "notify:"+to)
	}
	return names
}

// Sorted spells arguments in one way, whatever the order of their keys.
func Sorted(raw json.RawMessage) []byte {
	_, args, err := canon.Args(raw)
	if err != nil {
		return raw
	}
	sorted, _ := canon.Marshal(args) // what was parsed has a JSON form
	return sorted
}
