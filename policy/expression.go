package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A use is an expression at one place in the policy. Where a condition is
// optional, a nil use always holds.
type use struct {
	text    string     // as written
	program *expr.Expr // nil in a rule's condition, which the tree runs
	reads   []outline.Read
	keys    map[string]*expr.Expr // the reads' keys, compiled, by their source
	cond    *outline.Cond
	context *outline.Cond // the calls for which it is evaluated at all
	arg     string        // the argument that it is, if it is just that
	args    bool          // it reads args
	result  bool          // it reads result
	after   bool          // it is evaluated after the call
	rule    bool          // it is a rule's condition

	equalities []outline.Equality // if it is a condition that tightens, and so is worth getting round
	mayMeetNaN bool               // it is a rule's condition, and compares what double() gives
}

func (u *use) holds(a *verdict.Action, result any) (bool, error) {
	if u == nil {
		return true, nil
	}
	return u.program.Bool(a, result)
}

// reach is the skeleton of the calls for which a condition may hold or fail.
func (u *use) reach() *outline.Cond {
	if u == nil {
		return nil
	}
	return u.cond
}

// A slot is a place in a policy where an expression can stand.
type slot struct {
	gives  string       // what the expression must give, in words
	kinds  []types.Kind // and as types, besides dyn; nil for any
	after  bool         // it sees result
	tree   bool         // the tree runs it
	benign bool         // its failure tightens nothing
	when   *use         // the condition that it depends on
	tool   string       // the catalogue entry that it belongs to
}

func condition(s slot) slot {
	s.gives, s.kinds = "true or false", []types.Kind{types.BoolKind}
	return s
}

// A site is a use while the policy is compiled.
type site struct {
	slot
	*use
	*unit
	node strict.Node
	sets *strict.Entry // of the argument that it gives a value, if any
}

// expression reads one expression, to be compiled with all the others. It
// returns nil if there is none.
func (c *compiler) expression(n strict.Node, s slot) *site {
	source, ok := n.Source()
	if !ok {
		return nil
	}
	at := &site{slot: s, use: &use{}, unit: c.units.of(n, source, s), node: n}
	c.sites = append(c.sites, at)
	return at
}

// use is expression for those that need only the outcome.
func (c *compiler) use(n strict.Node, s slot) *use {
	if at := c.expression(n, s); at != nil {
		return at.use
	}
	return nil
}

// settle fills in the site's use, or reports why it cannot.
func (at *site) settle() bool {
	if at.err != nil {
		issue := &expr.Issue{Line: 1, Column: 1, Message: at.err.Error()}
		errors.As(at.err, &issue)
		message, fix := explainIssue(at, issue.Message)
		at.node.FailAt(runeIndex(at.source, issue.Line, issue.Column), message, fix)
		return false
	}
	if t := at.typ; at.kinds != nil && t.Kind() != types.DynKind && !slices.Contains(at.kinds, t.Kind()) {
		fix := ""
		if at.kinds[0] == types.BoolKind {
			fix = `compare it with something, as in tool == "refund"`
		}
		at.node.FailAt(0, fmt.Sprintf("this must give %s, but its type is %s", at.gives, t), fix)
		return false
	}
	o := at.outline
	*at.use = use{text: at.source, program: at.compiled, keys: at.lookups, reads: o.Reads, cond: o.Cond, arg: o.Arg, args: o.Args, result: o.Result, after: at.slot.after}
	if at.tree {
		at.cond = o.Cond.OfCaller()
	}
	at.rule, at.mayMeetNaN = at.tree, at.tree && o.Orders && o.Converts
	if !at.benign && slices.Contains(at.kinds, types.BoolKind) {
		at.equalities = o.Equalities
	}
	if at.sets != nil { // another spelling of the argument would get round it
		at.reads = append(slices.Clip(at.reads), outline.Read{Path: []string{"args", at.sets.Name}, At: setKey, Optional: true})
	}
	if at.context = at.when.reach().OfCaller(); at.tool != "" {
		at.context = outline.Equals("tool", at.tool)
	}
	return true
}

// setKey stands for the place of an argument that is set, not read.
const setKey = -1

func runeIndex(source string, line, column int) int {
	index := column - 1
	for text := range strings.Lines(source) {
		if line--; line < 1 {
			break
		}
		index += utf8.RuneCountInString(text)
	}
	return index
}
