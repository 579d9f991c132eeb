package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

// Check returns an error if the action's arguments break the catalogue, or
// spell in another letter case a key that the policy reads for this tool: a rule
// would miss it, and Go's JSON decoder would not. It also returns one if the
// call gets past the policy only by how it spells a value: as "7" where 7 would
// be caught, or the other way round, or as "NaN" under a limit on double().
// The error names only keys that the policy itself has, and no value.
func (t *Tool) Check(a *verdict.Action) error {
	if err := t.keys.check(a.Args); err != nil {
		return err
	}
	if err := t.checkListed(a.Args); err != nil {
		return err
	}
	return t.checkDisguise(a)
}

func (e *entry) checkListed(args map[string]any) error {
	if !e.listed {
		return nil
	}
	present := 0
	for _, p := range e.params {
		switch v, given := args[p.name]; {
		case !given && !p.optional:
			return fmt.Errorf("the argument %s is missing: %s", p.name, e.signature())
		case !given:
		case !p.accepts(v):
			return fmt.Errorf("the argument %s has the wrong type: %s", p.name, e.signature())
		default:
			present++
		}
	}
	if present < len(args) {
		return errors.New("an argument is not listed: " + e.signature())
	}
	return nil
}

func (e *entry) signature() string {
	if len(e.params) == 0 {
		return "this tool takes none"
	}
	parts := make([]string, len(e.params))
	for i, p := range e.params {
		if parts[i] = p.name + " (" + p.kind + ")"; p.optional {
			parts[i] = p.name + " (optional " + p.kind + ")"
		}
	}
	return "this tool takes " + strings.Join(parts, ", ")
}
