package policy

import (
	"fmt"
	"runtime"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
)

// A wording is what makes two expressions the same.
type wording struct {
	source     string
	seesResult bool
}

// A unit is the work on one expression, which all its sites share.
type unit struct {
	wording
	sites int  // that are yet to be examined
	rules int  // whose condition it is
	alone bool // some site runs it outside the tree

	done      bool
	err       error
	typ       *types.Type
	outline   *outline.Outline
	condition *expr.Condition       // if it has rules
	compiled  *expr.Expr            // if it is alone
	lookups   map[string]*expr.Expr // the keys of its reads, by their source
}

// units are a policy's distinct expressions.
type units struct {
	byWording  map[wording]*unit
	inOrder    []*unit
	operations int
}

// maxOperations bounds a policy's memory where its size does not: two bytes can
// spell an operation that takes four hundred.
const maxOperations = 1_500_000

func (all *units) of(n strict.Node, source string, s slot) *unit {
	w := wording{source, s.after}
	u := all.byWording[w]
	if u == nil {
		u = &unit{wording: w}
		all.byWording[w], all.inOrder = u, append(all.inOrder, u)
		room := maxOperations - all.operations
		if all.operations += expr.Operations(source); room >= 0 && all.operations > maxOperations {
			n.Fail(fmt.Sprintf("with this the policy's expressions have more than %d operations", maxOperations), `join tests of one value, as in args.to in ["a", "b"]`)
		}
	}
	if u.sites++; s.tree {
		u.rules++
	} else {
		u.alone = true
	}
	return u
}

// take removes and returns the next few.
func (all *units) take() (batch []*unit) {
	const enough = 4 << 10 // bytes of source that are worth a goroutine
	for size := 0; size < enough && len(all.inOrder) > 0; all.inOrder = all.inOrder[1:] {
		batch, size = append(batch, all.inOrder[0]), size+len(all.inOrder[0].source)
	}
	return batch
}

// compileExpressions works on every core, and keeps the sites that are sound. A
// checked expression is hundreds of times the size of its source, so few live at
// once. They join the tree in order, so that a policy always gives the same one.
func (c *compiler) compileExpressions() {
	waiting := c.sites
	if c.sites, c.units.byWording = nil, nil; c.units.operations > maxOperations {
		return
	}
	turn, cores := make(chan struct{}), make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	close(turn)
	for batch := c.units.take(); batch != nil; batch = c.units.take() {
		cores <- struct{}{}
		mine, next := turn, make(chan struct{})
		turn = next
		go func() {
			checked := make([]*expr.Checked, len(batch))
			for i, u := range batch {
				checked[i] = u.compile(c.env)
			}
			<-mine
			for i, u := range batch {
				if u.done = true; checked[i] != nil && u.rules > 0 {
					u.condition = c.grower.Add(checked[i], u.rules)
				}
			}
			for ; len(waiting) > 0 && waiting[0].done; waiting = waiting[1:] {
				c.examine(waiting[0])
			}
			close(next)
			<-cores
		}()
	}
	<-turn
}

// examine checks a site against the rest of the policy, and keeps it if it is sound.
func (c *compiler) examine(at *site) {
	if !at.settle() {
		return
	}
	c.checkReads(at)
	c.lint(at)
	if c.sites, at.sites = append(c.sites, at), at.sites-1; at.sites == 0 {
		at.outline.KeepCaller()
	}
}

// compile does all that needs no other unit. It returns nil on an error.
func (u *unit) compile(env *expr.Env) (checked *expr.Checked) {
	check := env.Check
	if u.seesResult {
		check = env.CheckResult
	}
	if checked, u.err = check(u.source); u.err != nil {
		return nil
	}
	u.typ, u.outline = checked.Type(), outline.Of(checked.AST())
	if u.alone {
		u.compiled = env.Compile(checked)
	}
	room := 2 * expr.Operations(u.source) // a key is compiled again in each key around it
	for _, r := range u.outline.Reads {
		if r.Key == "" || u.lookups[r.Key] != nil {
			continue
		}
		// A key that has no room, or does not stand on its own, leaves the whole table to be read.
		if room -= expr.Operations(r.Key); room < 0 {
			break
		}
		if key, err := env.Check(r.Key); err == nil {
			if u.lookups == nil {
				u.lookups = map[string]*expr.Expr{}
			}
			u.lookups[r.Key] = env.Compile(key)
		}
	}
	return checked
}
