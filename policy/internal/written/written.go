// Package written holds the parts of a policy that a gate needs only compiled,
// as their author wrote them. Every expression is CEL source, or "" if absent.
package written

import "github.com/stilegate/stilegate/verdict"

// Parts are those that a policy has no other accessor for.
type Parts struct {
	Default  verdict.Verdict
	Tools    map[string]Tool
	Remember []Memo
	Sources  []Source
	Excepts  map[string]string // by guard, such as "guard:leak"
	Budgets  []Budget
	Models   []string // the patterns that have prices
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
