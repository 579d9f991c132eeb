package judge

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/verdict"
)

// A FirstPass is what judging rested on before conditions changed the call.
type FirstPass struct {
	Carried []string
	Seen    map[string]any
	Steps   uint64
	Undone  *Undone

	given *Trial // see [Trial.AsGiven]
}

// An Undone is a changed call that was not made after all.
type Undone struct {
	Args    json.RawMessage `json:"args"`
	Carried []string        `json:"carried,omitempty"`
}

// applyConditions sets the arguments that the matching rules ask for, and
// judges the changed call once more.
func (t *Trial) applyConditions(ctx context.Context) {
	terms := t.Decision.Conditions
	if terms == nil || len(terms.Set) == 0 || t.Refused() {
		return
	}
	t.noteApprovers()
	t.First = &FirstPass{Carried: t.Action.Carried, Steps: t.StepsHash(), Seen: t.Seen()}
	if t.change(ctx, terms.Set) {
		t.weigh()
	}
}

// change reads the call with some arguments set, and reports whether it could.
func (t *Trial) change(ctx context.Context, set map[string]any) bool {
	changed, err := SetArguments(t.Given, set)
	var args map[string]any
	if err == nil {
		changed, args, err = canon.Args(changed)
	}
	if err != nil {
		return t.Tighten(guard.BadArgs(err))
	}
	t.Judged, t.Changed = changed, true
	return t.Read(ctx, args)
}

// Undo goes back to the arguments as they were given, without judging them
// again, and reports whether it could.
func (t *Trial) Undo(ctx context.Context) bool {
	if !t.Changed {
		return true
	}
	t.First.Undone, t.First.Seen = &Undone{t.Judged, t.Action.Carried}, t.Seen()
	t.Judged, t.Changed = t.Given, false
	_, args, _ := canon.Args(t.Given) // they were parsed before
	return t.Read(ctx, args)
}

// SetArguments replaces some arguments, and leaves the others as they were spelled.
func SetArguments(args json.RawMessage, set map[string]any) (json.RawMessage, error) {
	fields, err := canon.Fields(args)
	if err != nil {
		return nil, err
	}
	for name, value := range set {
		for key := range fields {
			if key != name && strings.EqualFold(key, name) {
				return nil, fmt.Errorf("%s is spelled in another letter case", name)
			}
		}
		if fields[name], err = canon.Marshal(value); err != nil {
			return nil, err
		}
	}
	return canon.Marshal(fields)
}

// addConditions joins the conditions on another act, or on the changed call, to
// those so far. Arguments are set only once, so a rule that first matches the
// changed call and would change it again denies it.
func (t *Trial) addConditions(more *verdict.Conditions) {
	if more == nil {
		return
	}
	var all verdict.Conditions
	if t.Decision.Conditions != nil {
		all = *t.Decision.Conditions
	}
	for name, value := range more.Set {
		earlier, set := all.Set[name]
		switch {
		case !set && !t.Changed:
			all.Set = canon.With(all.Set, map[string]any{name: value})
		case set && !t.Changed && !reflect.DeepEqual(earlier, value),
			!set && !reflect.DeepEqual(t.Action.Args[name], value):
			t.Tighten(guard.BadArgs(fmt.Errorf("the rules do not agree on what to set %s to", name)))
		}
	}
	if more.Timeout > 0 && (all.Timeout == 0 || more.Timeout < all.Timeout) {
		all.Timeout = more.Timeout
	}
	all.Notify = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Notify, more.Notify))))
	t.Decision.Conditions = &all
}

// AllowConditionsOn denies a call whose rules set any other argument.
func (t *Trial) AllowConditionsOn(names ...string) {
	if t.Decision.Conditions == nil {
		return
	}
	for name := range t.Decision.Conditions.Set {
		if !slices.Contains(names, name) {
			t.Tighten(guard.BadArgs(fmt.Errorf("a rule sets %s, which cannot be applied here", name)))
		}
	}
}
