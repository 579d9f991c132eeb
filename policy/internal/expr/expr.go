// Package expr compiles CEL expressions over a [verdict.Action].
package expr

import (
	"errors"

	"cel.dev/cel-go/cel"
	"github.com/stilegate/stilegate/verdict"
)

// An Expr is one compiled expression. It is safe for concurrent use.
type Expr struct{ program cel.Program }

// Compile compiles one expression.
func (e *Env) Compile(c *Checked) *Expr {
	return &Expr{must(languageOf(c.result).Program(c.ast))}
}

// Fast reports whether all of the expression runs without cel-go's interpreter.
func (x *Expr) Fast() bool { return false }

// Bool evaluates a condition. With an error it returns false.
func (x *Expr) Bool(a *verdict.Action, result any) (bool, error) {
	v, err := x.Value(a, result)
	b, ok := v.(bool)
	if err == nil && !ok {
		err = errors.New("the condition is no boolean")
	}
	return b, err
}

// Value evaluates the expression to a JSON value.
func (x *Expr) Value(a *verdict.Action, result any) (any, error) {
	s := a.Session
	v, _, err := x.program.Eval(map[string]any{"tool": a.Tool, "args": a.Args, "facts": a.Facts, "now": a.Time,
		"carried": a.Carried, "result": result,
		"agent":   map[string]any{"id": a.Agent.ID, "role": a.Agent.Role, "level": a.Agent.Level},
		"session": map[string]any{"id": s.ID, "task": s.Task, "labels": s.Labels, "seen": s.Seen, "calls": s.Calls}})
	if err != nil {
		return nil, err
	}
	return v.Value(), nil
}

// A Tree finds which of many conditions hold. It is safe for concurrent use.
type Tree struct{ conditions []*Expr }

// Tree compiles conditions, in order of priority. A nil one always holds.
func (e *Env) Tree(conditions []*Checked) *Tree {
	t := &Tree{make([]*Expr, len(conditions))}
	for i, c := range conditions {
		if c != nil {
			t.conditions[i] = e.Compile(c)
		}
	}
	return t
}

// Fast is [Expr.Fast] for condition i.
func (t *Tree) Fast(i int) bool { return t.conditions[i] == nil }

// First returns the first condition that holds, and the first one before it
// that fails, with its error. An index is -1 if there is none.
func (t *Tree) First(a *verdict.Action) (match, failed int, err error) {
	match, failed = -1, -1
	t.Each(a, func(i int, e error) bool {
		if e == nil {
			match = i
		} else if failed < 0 {
			failed, err = i, e
		}
		return e != nil
	})
	return match, failed, err
}

// Each calls yield, in order, for each condition that holds (with a nil error)
// or fails, until it returns false.
func (t *Tree) Each(a *verdict.Action, yield func(i int, err error) bool) {
	for i, x := range t.conditions {
		ok, err := true, error(nil)
		if x != nil {
			ok, err = x.Bool(a, nil)
		}
		if (ok || err != nil) && !yield(i, err) {
			return
		}
	}
}
