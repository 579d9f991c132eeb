package policy

import (
	"errors"
	"fmt"

	"github.com/stilegate/stilegate/verdict"
)

// A Tool is the part of a policy that can apply to the calls of one tool. Give
// its methods only actions of that tool. Where a method takes a result, that is
// the parsed value if the call returned JSON text, and otherwise the text.
type Tool struct {
	entry
	disguises
	policy      *Policy
	inside      bool
	keys        *keyTree
	budgets     []*budget
	sources     []*source
	memos       []*memo
	lookups     []lookup
	facts       map[string]bool
	allFacts    bool
	readsArgs   bool
	readsCalls  bool
	readsResult bool
}

// Inside reports whether the policy lists the tool as a place where labelled
// data may go.
func (t *Tool) Inside() bool { return t.inside }

// Irreversible reports whether the catalogue calls the action irreversible. A
// condition that fails counts as true.
func (t *Tool) Irreversible(a *verdict.Action) bool {
	if t.irreversible == nil {
		return t.always
	}
	ok, err := t.irreversible.holds(a, nil)
	return ok || err != nil
}

// Failed reports whether the result shows that the call had no effect. A
// condition that fails, as a test for text does on an object, counts as false.
func (t *Tool) Failed(a *verdict.Action, result any) bool {
	if t.failed == nil {
		return false
	}
	ok, _ := t.failed.holds(a, result) // false on an error
	return ok
}

// ReadsResult reports whether Failed, Labels or Remember may look at the
// result. If not, they can be given nil for it.
func (t *Tool) ReadsResult() bool { return t.readsResult }

// ReadsArgs reports whether any expression that applies may read args. If not,
// the action can be judged without them.
func (t *Tool) ReadsArgs() bool { return t.readsArgs }

// ReadsCalls reports whether anything that applies may read session.calls.
func (t *Tool) ReadsCalls() bool { return t.readsCalls }

// ReadsFact reports whether anything that applies may read the named fact.
func (t *Tool) ReadsFact(name string) bool { return t.allFacts || t.facts[name] }

// As returns the built-in tool that this one is also judged as, or "". From
// maps arguments of the built-in to this tool's, where their names differ.
func (t *Tool) As() (builtin string, from map[string]string) { return t.as, t.from }

// ListsArgs reports whether the catalogue lists the tool's arguments.
func (t *Tool) ListsArgs() bool { return t.listed }

// Touches returns the resources that the catalogue says the action reads and
// writes, to be held against the role's lists. An error denies the call.
func (t *Tool) Touches(a *verdict.Action) (reads, writes []string, err error) {
	if reads, err = resources(t.reads, a); err != nil {
		return nil, nil, fmt.Errorf("cannot tell what the call reads: %w", err)
	}
	if writes, err = resources(t.writes, a); err != nil {
		return nil, nil, fmt.Errorf("cannot tell what the call writes: %w", err)
	}
	return reads, writes, nil
}

func resources(u *use, a *verdict.Action) ([]string, error) {
	if u == nil {
		return nil, nil
	}
	v, err := u.program.Value(a, nil)
	if err != nil {
		return nil, err
	}
	list, ok := v.([]any)
	if !ok {
		list = []any{v}
	}
	names := make([]string, len(list))
	for i, item := range list {
		if names[i], _ = item.(string); names[i] == "" {
			return nil, errors.New("its name is empty, or not a string")
		}
	}
	return names, nil
}
