package verdict_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

// spell returns every sequence of 1 to n parts.
func spell(prefix, sep string, n int, parts ...string) (all []string) {
	for _, part := range parts {
		all = append(all, prefix+part)
		if n > 1 {
			all = append(all, spell(prefix+part+sep, sep, n-1, parts...)...)
		}
	}
	return all
}

func cross(heads []string, tails ...string) (all []string) {
	for _, head := range heads {
		for _, tail := range tails {
			all = append(all, head+tail)
		}
	}
	return all
}

// A world is all small patterns of one kind, and all small things to match.
type world struct {
	patterns, things []string
	scope            func(list ...string) verdict.Scope
	match            func(m *verdict.Matcher, thing string) bool
	// Whether Within finds every containment, and Meet all that is common.
	withinExact, meetExact bool
}

func readScope(list ...string) verdict.Scope { return verdict.Scope{Read: list} }

var worlds = map[string]world{
	"tools": {
		spell("", "", 4, "a", "b", "*"), append(spell("", "", 6, "a", "b", "x"), ""),
		func(l ...string) verdict.Scope { return verdict.Scope{Tools: l} }, (*verdict.Matcher).Tool, true, true,
	},
	"hosts": {
		cross(spell("", ".", 2, "a", "b", "*"), "", ":80", ":443", ":8", ":*"), cross(spell("", ".", 3, "a", "b", "x"), " 80", " 443", " 8", " 9"),
		func(l ...string) verdict.Scope { return verdict.Scope{Hosts: l} },
		func(m *verdict.Matcher, thing string) bool {
			host, port, _ := strings.Cut(thing, " ")
			n, _ := strconv.Atoi(port)
			return m.Host(host, n)
		}, true, true,
	},
	"paths":   {spell("/", "/", 3, "a", "*", "**", "a*", "*b"), spell("/", "/", 4, "a", "ax", "xb", "ab", "x"), readScope, (*verdict.Matcher).Read, false, true},
	"names":   {spell("mem:", "", 3, "a", "?", "*"), spell("mem:", "", 5, "a", "x"), readScope, (*verdict.Matcher).Read, false, true},
	"classes": {spell("/", "", 2, "a", "?", "*", "[ab]", "[!a]", `\*`, "{a,b}"), spell("/", "", 3, "a", "b", "*", "/x"), readScope, (*verdict.Matcher).Read, false, false},
	"commands": {
		spell("", " ", 3, "a", "*", "a*", "*b"), spell("", " ", 4, "a", "ax", "xb", "axb", "x"),
		func(l ...string) verdict.Scope { return verdict.Scope{Commands: l} },
		func(m *verdict.Matcher, thing string) bool {
			var argv []any
			for word := range strings.FieldsSeq(thing) {
				argv = append(argv, word)
			}
			return m.Command(argv[0].(string), argv[1:])
		}, true, true,
	},
	"variables": {
		cross(spell("", "", 2, "A", "B", "*"), "", "=", "=a", "=a*", "=*a"), cross(spell("", "", 3, "A", "B", "X"), "=", "=a", "=ax", "=xa", "=axa", "=x"),
		func(l ...string) verdict.Scope { return verdict.Scope{Env: l} },
		func(m *verdict.Matcher, thing string) bool {
			name, value, _ := strings.Cut(thing, "=")
			return m.Variable(name, value)
		}, true, true,
	},
}

type matched struct {
	*verdict.Matcher
	set *big.Int
}

// checker returns a function that lists what a scope matches, and one that
// holds Within, Meet and Join of two scopes against those lists.
func (w world) checker(t *testing.T) (try func(verdict.Scope) matched, check func(a, b matched)) {
	tried := map[string]matched{}
	try = func(s verdict.Scope) matched {
		m, ok := tried[s.String()]
		if !ok {
			m = matched{compile(t, s), new(big.Int)}
			for i, thing := range w.things {
				if w.match(m.Matcher, thing) {
					m.set.SetBit(m.set, i, 1)
				}
			}
			tried[s.String()] = m
		}
		return m
	}
	return try, func(a, b matched) {
		must := func(ok bool, what string) {
			if !ok {
				require.Fail(t, what, "%v | %v", a.Scope(), b.Scope())
			}
		}
		common := new(big.Int).And(a.set, b.set)
		_, within := a.Within(b.Matcher)
		must(!within || common.Cmp(a.set) == 0, "Within says yes wrongly")
		must(within || !w.withinExact || common.Cmp(a.set) != 0, "Within says no needlessly")

		both := try(a.Meet(b.Matcher).Scope())
		must(new(big.Int).AndNot(both.set, common).Sign() == 0, "Meet is too wide")
		must(!w.meetExact || both.set.Cmp(common) == 0, "Meet is too narrow")
		_, inA := both.Within(a.Matcher)
		_, inB := both.Within(b.Matcher)
		must(inA && inB, "Within does not accept the Meet")
	}
}

func TestNarrowingAgreesWithMatching(t *testing.T) {
	for name, w := range worlds {
		t.Run(name, func(t *testing.T) {
			try, check := w.checker(t)
			for _, a := range w.patterns {
				for _, b := range w.patterns {
					check(try(w.scope(a)), try(w.scope(b)))
				}
			}
			r := rand.New(rand.NewPCG(1, 2))
			pick := func() string { return w.patterns[r.IntN(len(w.patterns))] }
			for range 200 {
				a, b := try(w.scope(pick(), pick())), try(w.scope(pick(), pick(), pick()))
				check(a, b)
				require.Zero(t, try(a.Join(b.Matcher).Scope()).set.Cmp(new(big.Int).Or(a.set, b.set)))
			}
		})
	}
}

func TestLongListsNarrowAsShortOnesDo(t *testing.T) {
	for name, w := range worlds {
		try, _ := w.checker(t)
		r := rand.New(rand.NewPCG(1, 2))
		// The others match none of the world's things, and get the list an index.
		lists := func() (short, long matched) {
			var others []string
			own := []string{w.patterns[r.IntN(len(w.patterns))], w.patterns[r.IntN(len(w.patterns))]}
			for i := range []int{0, 17, 20}[r.IntN(3)] {
				others = append(others, fmt.Sprintf("z%d*z", i))
			}
			return try(w.scope(own...)), try(w.scope(slices.Insert(slices.Clone(others), len(others)/2, own...)...))
		}
		for range 100 {
			a, longA := lists()
			b, longB := lists()
			require.Zero(t, a.set.Cmp(longA.set), "%s: %v", name, a.Scope())
			want, _ := a.Within(b.Matcher)
			got, _ := a.Within(longB.Matcher)
			require.Equal(t, want, got, "%s: %v | %v", name, a.Scope(), b.Scope())
			require.Zero(t, try(a.Meet(b.Matcher).Scope()).set.Cmp(try(longA.Meet(longB.Matcher).Scope()).set), "%s: %v | %v", name, a.Scope(), b.Scope())
		}
	}
}

func TestNarrowingKnowsWritableIsReadable(t *testing.T) {
	w := world{things: cross([]string{"r", "w"}, "/a", "/a/a", "/a/x", "/x", "/x/a"), meetExact: true, withinExact: true}
	w.match = func(m *verdict.Matcher, thing string) bool {
		return thing[0] == 'r' && m.Read(thing[1:]) || m.Write(thing[1:])
	}
	try, check := w.checker(t)
	var all []matched
	lists := [][]string{nil, {"/a"}, {"/a/**"}, {"/*/a"}, {"/**"}}
	for _, read := range lists {
		for _, write := range lists {
			all = append(all, try(verdict.Scope{Read: read, Write: write}))
		}
	}
	for _, a := range all {
		for _, b := range all {
			check(a, b)
		}
	}
}

func TestPathsMeanWhatDoublestarMeans(t *testing.T) {
	paths := spell("/", "/", 4, "a", "b", "ab")
	for _, p := range spell("/", "/", 3, "a", "**", "?b", "{a,b}", "[b]") {
		if strings.Contains(p, "**/**") {
			continue
		}
		m := compile(t, readScope(p))
		for _, path := range paths {
			require.Equal(t, doublestar.MatchUnvalidated(p, path), m.Read(path), "%s %s", p, path)
		}
	}
}

func TestUnderKeepsOnlyDelegates(t *testing.T) {
	role := compile(t, verdict.Scope{Tools: []string{"pay"}, Delegates: []string{"helper"}})
	offer := compile(t, verdict.Scope{Delegates: []string{"worker"}})
	assert.Equal(t, verdict.Scope{Delegates: []string{"helper"}}, role.Under(offer).Scope())
	assert.True(t, role.Meet(offer).Scope().IsZero())
}

func FuzzNarrowing(f *testing.F) {
	f.Add("/a/**/{b,c}*", "/*/[b-d]?/**", "/a/cd")
	f.Add("*.example.com:*", "a*", "a.example.com")
	f.Add(strings.Repeat("*a", 40), strings.Repeat("*b", 40)+"*", "ab")
	f.Fuzz(func(t *testing.T, p, q, thing string) {
		for _, w := range []world{worlds["tools"], worlds["hosts"], worlds["paths"], worlds["commands"], worlds["variables"]} {
			a, errA := w.scope(p).Compile()
			b, errB := w.scope(q).Compile()
			if errA != nil || errB != nil {
				continue
			}
			matches := func(m *verdict.Matcher) bool {
				return slices.Contains([]bool{m.Tool(thing), m.Host(thing, 80), m.Read(thing), m.Command(thing, []any{thing}), m.Variable(thing, thing)}, true)
			}
			if _, ok := a.Within(b); ok && matches(a) {
				require.True(t, matches(b))
			}
			if matches(compile(t, a.Meet(b).Scope())) {
				require.True(t, matches(a) && matches(b))
			}
		}
	})
}
