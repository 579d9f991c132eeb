package policy

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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
	sets strict.Entry // of the argument that it gives a value, if any
}

// A unit is the work on one source text, which all its sites share.
type unit struct {
	source  string
	after   bool
	alone   bool // some site runs it outside the tree
	err     error
	checked *expr.Checked
	outline *outline.Outline
	shared  use
}

// expression reads one expression, to be compiled with all the others. It
// returns nil if there is none.
func (c *compiler) expression(n strict.Node, s slot) *site {
	source, ok := n.Source()
	if !ok {
		return nil
	}
	at := &site{slot: s, use: &use{}, unit: &unit{source: source, after: s.after}, node: n}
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

// checkExpressions compiles each distinct expression once, on every core, and
// keeps the sites that are sound.
func (c *compiler) checkExpressions() {
	type key struct {
		source string
		after  bool
	}
	distinct := make(map[key]*unit, len(c.sites))
	for _, at := range c.sites {
		k := key{at.source, at.slot.after}
		if first := distinct[k]; first != nil {
			at.unit = first
		}
		distinct[k], at.alone = at.unit, at.alone || !at.tree
	}
	units := slices.Collect(maps.Values(distinct))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(units)) {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(units)); i = next.Add(1) {
				units[i-1].compile(c.env)
			}
		})
	}
	workers.Wait()
	c.sites = slices.DeleteFunc(c.sites, func(at *site) bool { return !at.settle() })
}

func (u *unit) compile(env *expr.Env) {
	check := env.Check
	if u.after {
		check = env.CheckResult
	}
	if u.checked, u.err = check(u.source); u.err != nil {
		return
	}
	u.outline = outline.Of(u.checked.AST())
	u.shared = use{reads: u.outline.Reads, cond: u.outline.Cond, arg: u.outline.Arg, args: u.outline.Args, result: u.outline.Result, after: u.after}
	if u.alone {
		u.shared.program = env.Compile(u.checked)
	}
	for _, r := range u.outline.Reads {
		if r.Key == "" || u.shared.keys[r.Key] != nil {
			continue
		}
		// A key that does not stand on its own leaves the whole table to be read.
		if key, err := env.Check(r.Key); err == nil {
			if u.shared.keys == nil {
				u.shared.keys = map[string]*expr.Expr{}
			}
			u.shared.keys[r.Key] = env.Compile(key)
		}
	}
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
	if t := at.checked.Type(); at.kinds != nil && t.Kind() != types.DynKind && !slices.Contains(at.kinds, t.Kind()) {
		fix := ""
		if at.kinds[0] == types.BoolKind {
			fix = `compare it with something, as in tool == "refund"`
		}
		at.node.FailAt(0, fmt.Sprintf("this must give %s, but its type is %s", at.gives, t), fix)
		return false
	}
	*at.use = at.shared
	at.rule, at.mayMeetNaN = at.tree, at.tree && at.outline.Orders && at.outline.Converts
	if !at.benign && slices.Contains(at.kinds, types.BoolKind) {
		at.equalities = at.outline.Equalities
	}
	if at.sets.Key.Given() { // another spelling of the argument would get round it
		at.reads = append(slices.Clip(at.reads), outline.Read{Path: []string{"args", at.sets.Name}, At: setKey, Optional: true})
	}
	if at.context = at.when.reach(); at.tool != "" {
		at.context = outline.Equals("tool", at.tool)
	}
	return true
}

// setKey stands for the node of an argument that is set, not read.
const setKey = -1

// index returns the place in the source, in runes, of a node of the expression.
func (at *site) index(node int64) int {
	line, column := at.checked.Position(node)
	return runeIndex(at.source, line, column)
}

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
