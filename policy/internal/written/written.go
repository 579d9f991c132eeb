// Package written holds the parts of a policy that a gate needs only compiled,
// as their author wrote them. Every expression is CEL source, or "" if absent.
package written

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/stilegate/stilegate/verdict"
)

// Parts are those that a policy has no other accessor for.
type Parts struct {
	Default  verdict.Verdict
	Tools    map[string]Tool
	Remember []Memo
	Sources  []Source
	Excepts  map[string]string // by guard, such as "guard:leak"
	Repeats  int               // of the loop guard
	Budgets  []Budget
	Models   []string // the patterns that have prices
}

// Definitions returns a short hash of each part that carries something from one
// call to the next, under the names "label:NAME", "remember:NAME", "budget:ID"
// and "guard:loop". Where two policies have the same hash, they word it alike.
func (p Parts) Definitions() map[string]string {
	quoted := func(texts ...string) string { return fmt.Sprintf("%q", texts) }
	parts := map[string]string{verdict.GuardLoop: fmt.Sprint(p.Repeats, quoted(p.Excepts[verdict.GuardLoop]))}
	for _, s := range p.Sources {
		parts["label:"+s.Label] += quoted(s.When)
	}
	for _, m := range p.Remember {
		parts["remember:"+m.Name] += quoted(m.When, m.Key, m.Value)
	}
	for _, b := range p.Budgets {
		parts["budget:"+b.ID] = fmt.Sprint(b.Budget, quoted(b.When, b.Key, b.Amount))
	}
	for name, text := range parts {
		sum := sha256.Sum256([]byte(text))
		parts[name] = hex.EncodeToString(sum[:8])
	}
	return parts
}

// A Tool is an entry of the catalogue.
type Tool struct {
	Args                 map[string]Arg // nil if any may pass
	Irreversible, Failed string
	Reads, Writes        string
	As                   string
	From                 map[string]string
}

// An Arg is the type of an argument.
type Arg struct {
	Kind     string
	Optional bool
}

// A Memo is an entry of remember.
type Memo struct{ Name, When, Key, Value string }

// A Source labels what some calls return.
type Source struct{ Label, When string }

// A Budget is a cap, and how to tell what a call asks of it.
type Budget struct {
	verdict.Budget
	When, Key, Amount string
}
