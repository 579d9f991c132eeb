package policy

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"cel.dev/cel-go/common/types"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
)

// A wording is what makes two expressions the same.
type wording struct {
	source     string
	seesResult bool
}

// A unit is the work on one expression, which all its sites share.
type unit struct {
	wording
	rules int  // whose condition it is
	alone bool // some site runs it outside the tree

	err       error
	typ       *types.Type
	outline   *outline.Outline
	condition *expr.Condition       // if it has rules
	compiled  *expr.Expr            // if it is alone
	lookups   map[string]*expr.Expr // the keys of its reads, by their source
}

// units are a policy's distinct expressions.
type units struct {
	byWording map[wording]*unit
	inOrder   []*unit
}

func (all *units) of(source string, s slot) *unit {
	w := wording{source, s.after}
	u := all.byWording[w]
	if u == nil {
		u = &unit{wording: w}
		all.byWording[w], all.inOrder = u, append(all.inOrder, u)
	}
	if s.tree {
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

// maxParts bounds a policy's memory where its size does not: two bytes can spell
// an operation that takes four hundred.
const maxParts = 2_000_000

// compileExpressions works on every core, and keeps the sites that are sound. A
// checked expression is hundreds of times the size of its source, so few live at
// once. They join the tree in order, so that a policy always gives the same one.
func (c *compiler) compileExpressions(maxParts int) {
	var tooMany atomic.Pointer[unit]
	parts := 0
	turn, cores := make(chan struct{}), make(chan struct{}, runtime.GOMAXPROCS(0)+1)
	close(turn)
	for batch := c.units.take(); batch != nil && tooMany.Load() == nil; batch = c.units.take() {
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
				if checked[i] != nil && u.rules > 0 {
					u.condition = c.grower.Add(checked[i], u.rules)
				}
				if parts += u.partsAlone(); parts+c.grower.Parts() > maxParts {
					tooMany.CompareAndSwap(nil, u)
				}
			}
			close(next)
			<-cores
		}()
	}
	<-turn
	c.units = units{}
	if u := tooMany.Load(); u != nil {
		at := c.sites[slices.IndexFunc(c.sites, func(at *site) bool { return at.unit == u })]
		at.node.Fail(fmt.Sprintf("with this the policy's expressions have more than %d parts", maxParts), `join tests of one value, as in args.to in ["a", "b"]`)
		c.sites = nil
	}
	c.sites = slices.DeleteFunc(c.sites, func(at *site) bool { return !at.settle() })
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
	for _, r := range u.outline.Reads {
		if r.Key == "" || u.lookups[r.Key] != nil {
			continue
		}
		// A key that does not stand on its own leaves the whole table to be read.
		if key, err := env.Check(r.Key); err == nil {
			if u.lookups == nil {
				u.lookups = map[string]*expr.Expr{}
			}
			u.lookups[r.Key] = env.Compile(key)
		}
	}
	return checked
}

func (u *unit) partsAlone() (parts int) {
	if u.compiled != nil {
		parts = u.compiled.Parts()
	}
	for _, key := range u.lookups {
		parts += key.Parts()
	}
	return parts
}
