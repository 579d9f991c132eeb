package logic

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Case describes calls that may meet a formula.
type Case struct {
	facts []fact
	cut   bool // the search ran out of steps
}

type fact struct {
	*subject
	value any
}

// Subjects is a set of the values that formulas test.
type Subjects map[*subject]bool

// Subjects returns those that f tests.
func (f *Formula) Subjects() Subjects {
	all := Subjects{}
	f.walk(new(searchSteps), func(t *Formula) { all[t.subject] = true })
	return all
}

// Explain words the case as far as it concerns focus, as in `args.amount is
// 501`. It is sure unless the search was cut short, or the case needs something
// of an expression that is not understood, and is in focus or not familiar.
func (c *Case) Explain(focus *Formula, familiar Subjects) (example string, sure bool) {
	var words []string
	near := focus.Subjects()
	sure = !c.cut
	for _, f := range c.facts {
		switch {
		case !f.plain:
			sure = sure && (f.flag && f.value != true || !near[f.subject] && familiar[f.subject])
		case f.name == "tool":
			words = slices.Insert(words, 0, "tool "+describe(f.value))
		case near[f.subject]:
			words = append(words, f.name+" "+describe(f.value))
		}
	}
	return strings.Join(words, ", "), sure
}

func describe(v any) string {
	switch v := v.(type) {
	case mishap:
		return string(v)
	case opening:
		if v == "" {
			return "is other text"
		}
		return fmt.Sprintf("starts with %q", string(v))
	case float64:
		return "is " + strconv.FormatFloat(v, 'f', -1, 64)
	}
	return "is " + spellConstant(v)
}
