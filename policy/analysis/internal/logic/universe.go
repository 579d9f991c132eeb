package logic

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/expr"
	"github.com/stilegate/stilegate/policy/internal/outline"
)

// A Universe holds the subjects that formulas share. It is for one goroutine.
type Universe struct {
	subjects map[string]*subject
	conds    map[string]*Cond // by spelling
	env      *expr.Env
	hasLoops bool
	spent    int
}

// New returns an empty Universe.
func New() *Universe {
	return &Universe{subjects: map[string]*subject{}, conds: map[string]*Cond{}, env: expr.NewEnv(nil, nil)}
}

// Mark follows the name of a part of the call, such as agent.level, where a
// second policy gives it another meaning.
const Mark = "'"

func (u *Universe) subject(name string) *subject {
	s := u.subjects[name]
	if s == nil {
		s = &subject{name: name, plain: isPath(name) && !strings.HasPrefix(name, "#")}
		switch strings.TrimSuffix(name, Mark) {
		case "tool", "agent.id", "agent.role", "session.id", "session.task":
			s.text, s.sure = true, true
		case "agent.level":
			s.whole, s.sure = true, true
		}
		u.subjects[name] = s
	}
	return s
}

func isPath(spelling string) bool { return !strings.ContainsAny(spelling, `("' `) }

// Flag returns a formula that is independent of all others.
func (u *Universe) Flag(name string) *Formula {
	s := u.subject("(" + name + ")")
	s.flag = true
	return s.test(among, true)
}

// Among holds if a part of the call, such as "tool", is one of the texts.
func (u *Universe) Among(path string, texts ...string) *Formula {
	if len(texts) == 0 {
		return False
	}
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return u.subject(path).test(among, values...)
}

// Shaped holds if a part of the call is text with this start and this end.
func (u *Universe) Shaped(path, start, end string) *Formula {
	s := u.subject(path)
	if end == "" {
		return s.test(prefix, start)
	}
	return And(s.test(prefix, start), u.endsWith(s, end))
}

// AtMost holds if a part of the call is a number up to n.
func (u *Universe) AtMost(path string, n int) *Formula {
	s := u.subject(path)
	return Or(s.test(among, float64(n)), s.test(below, float64(n)))
}

// Typed holds if an argument passes as a type of the catalogue.
func (u *Universe) Typed(arg, kind string, optional bool) *Formula {
	s := u.subject("args" + spellKey(arg))
	f := s.test(present)
	switch kind {
	case "string":
		f = s.test(isText)
	case "number":
		f = s.test(isNumber)
	case "integer":
		f = s.test(isWhole)
	case "boolean":
		f = s.test(among, true, false)
	}
	if optional {
		return Or(f, s.test(absent), s.test(among, nil))
	}
	return f
}

// endsWith is a test of the start of the same text backwards.
func (u *Universe) endsWith(s *subject, end string) *Formula {
	backwards, reversed := u.subject("backwards("+s.name+")"), []byte(end)
	backwards.text, backwards.sure = true, true
	slices.Reverse(reversed)
	f := s.test(suffix, end)
	f.open = backwards.test(prefix, string(reversed))
	return f
}

// A Cond is a condition. Where neither formula holds, it fails. Conditions that
// differ only in layout, or in the order of their parts, are the same pointer.
type Cond struct{ True, False *Formula }

// Applies holds where the condition holds or fails.
func (c *Cond) Applies() *Formula { return Not(c.False) }

// Fails holds where the condition fails.
func (c *Cond) Fails() *Formula { return And(Not(c.True), Not(c.False)) }

// A View reads the expressions of one policy, which has already checked them.
type View struct {
	*Universe
	// Marked lists the parts of a call that get a Mark.
	Marked []string
	// Relabelled lists the labels that more results carry than without a Mark.
	Relabelled []string

	numbers   map[string][]number // by the path that reads them
	conds     map[string]*Cond    // by source
	spellings map[string]string   // by source
}

type number struct{ tool, spelling string }

// Declare notes an argument's type in the catalogue, since "number" and
// "integer" change what arithmetic does. It comes before any other use of v.
func (v *View) Declare(tool, arg, kind string) {
	if kind != "number" && kind != "integer" {
		return
	}
	if v.numbers == nil {
		v.numbers = map[string][]number{}
	}
	for _, path := range []string{"args", "args" + spellKey(arg)} {
		v.numbers[path] = append(v.numbers[path], number{tool, fmt.Sprintf("%q %q %s", tool, arg, kind)})
	}
}

// Cond reads a condition. The empty one always holds.
func (v *View) Cond(source string) *Cond {
	if source == "" {
		source = "true"
	}
	c := v.conds[source]
	if c != nil {
		return c
	}
	r, e := v.read(source)
	spelling := r.spell(e, true)
	if c = v.Universe.conds[spelling]; c == nil {
		c = r.cond(e)
		v.Universe.conds[spelling] = c
	}
	if v.conds == nil {
		v.conds = map[string]*Cond{}
	}
	v.conds[source] = c
	return c
}

// Spelling returns a text that two expressions share only if they mean the same.
func (v *View) Spelling(source string) string {
	if source == "" {
		return ""
	}
	if v.spellings == nil {
		v.spellings = map[string]string{}
	}
	if v.spellings[source] == "" {
		r, e := v.read(source)
		v.spellings[source] = r.spell(e, true)
	}
	return v.spellings[source]
}

// ReadsArgs reports whether an expression may read the arguments at all, and
// whether it may read one of those named.
func (v *View) ReadsArgs(source string, names []string) (some, named bool) {
	if source == "" {
		return false, false
	}
	r, _ := v.read(source)
	o := outline.Of(r.tree)
	if strings.Contains(source, "carried") { // which is worked out from all of them
		return true, true
	}
	return o.Args, slices.ContainsFunc(o.Reads, func(read outline.Read) bool {
		return read.Path[0] == "args" && (read.Path[1] == outline.Any || slices.Contains(names, read.Path[1]))
	})
}
