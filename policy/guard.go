package policy

import (
	"cmp"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

const (
	defaultRepeats = 5
	maxRepeats     = 1000
)

// Inside returns the hosts and tools to which labelled data may go.
func (p *Policy) Inside() verdict.Scope { return p.inside }

// LoopRepeats returns how often the same call may give the same result before
// the loop guard stops it.
func (p *Policy) LoopRepeats() int { return p.repeats }

// Excepts reports whether the policy excepts an action from a guard, such as
// [verdict.GuardLeak]. A condition that fails excepts nothing.
func (p *Policy) Excepts(guard string, a *verdict.Action) bool {
	except := p.excepts[guard]
	if except == nil {
		return false
	}
	ok, _ := except.holds(a, nil) // false on an error
	return ok
}

func (c *compiler) readInside(n strict.Node) {
	c.inside = c.readScope(n.Fields("inside", "hosts", "tools"), false)
	c.plans.inside, _ = c.inside.Compile() // readScope reports what is wrong
}

func (c *compiler) readGuards(n strict.Node) {
	c.excepts = map[string]*use{}
	guards := n.Fields("guards", "leak", "exposure", "untrusted", "loop")
	for _, name := range []string{"leak", "exposure", "untrusted", "loop"} {
		keys := []string{"except"}
		if name == "loop" {
			keys = append(keys, "repeats")
		}
		f := guards.Get(name).Fields("the "+name+" guard", keys...)
		c.excepts["guard:"+name] = c.use(f.Get("except"), condition(slot{benign: true}))
		c.repeats = cmp.Or(f.Get("repeats").Int(1, maxRepeats), defaultRepeats)
	}
}
