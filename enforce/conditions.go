package enforce

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// applyConditions sets the arguments that the matching rules ask for, and
// judges the changed call once more.
func (c *Call) applyConditions() {
	terms := c.decision.Conditions
	if terms == nil || len(terms.Set) == 0 || c.refused() {
		return
	}
	c.noteApprovers()
	changed, err := setArguments(c.given, terms.Set)
	var args map[string]any
	if err == nil {
		changed, args, err = canon.Args(changed)
	}
	if err != nil {
		c.tighten(badArgs(err))
		return
	}
	c.noteFirstPass()
	c.judged, c.changed = changed, true
	if c.setArgs(args) {
		c.judge()
	}
}

// setArguments replaces some arguments, and leaves the others as they were spelled.
func setArguments(args json.RawMessage, set map[string]any) (json.RawMessage, error) {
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
func (c *Call) addConditions(more *verdict.Conditions) {
	if more == nil {
		return
	}
	var all verdict.Conditions
	if c.decision.Conditions != nil {
		all = *c.decision.Conditions
	}
	for name, value := range more.Set {
		earlier, set := all.Set[name]
		switch {
		case !set && !c.changed:
			all.Set = canon.With(all.Set, map[string]any{name: value})
		case set && !c.changed && !reflect.DeepEqual(earlier, value),
			!set && !reflect.DeepEqual(c.action.Args[name], value):
			c.tighten(badArgs(fmt.Errorf("the rules do not agree on what to set %s to", name)))
		}
	}
	if more.Timeout > 0 && (all.Timeout == 0 || more.Timeout < all.Timeout) {
		all.Timeout = more.Timeout
	}
	all.Notify = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.Notify, more.Notify))))
	c.decision.Conditions = &all
}

// conditionNames lists the conditions for the log, which holds no values.
func conditionNames(terms *verdict.Conditions) (names []string) {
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
