package expr

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

type object = map[string]any

func compiled(t testing.TB, source string) *Expr {
	env := NewEnv(catalogue, integers)
	checked, err := env.CheckResult(source)
	require.NoError(t, err, source)
	return env.Compile(checked)
}

// answers requires each condition to give "true", "false" or an error with the text.
func answers(t *testing.T, a *verdict.Action, wants map[string]string) {
	t.Helper()
	for source, want := range wants {
		ok, err := compiled(t, source).Bool(a, nil)
		if want == "true" || want == "false" {
			assert.NoError(t, err, source)
			assert.Equal(t, want, fmt.Sprint(ok), source)
		} else if assert.ErrorContains(t, err, want, source) {
			assert.False(t, ok, source)
			assert.NotContains(t, err.Error(), secret, source)
		}
	}
}

func TestCheckSaysWhere(t *testing.T) {
	for source, want := range map[string]string{
		`agent.rol == "a"`:                   "1:6: undefined field 'rol'",
		"tool == 'é' &&\n  session.lables":   "2:10: undefined field 'lables'",
		`"é" == "é" && tol == "a"`:           "1:15: undeclared reference to 'tol'",
		`result == 1`:                        "1:1: undeclared reference to 'result'",
		`ip("1.2.3").isLoopback()`:           "1:4: invalid ip argument",
		`cidr("1.2.3.4").containsIP(args.a)`: "1:6: invalid cidr argument",
		`duration("1 day") > args.a`:         "1:10: invalid duration argument",
		`"%d".format([])`:                    "out of range",
		`tool == 1`:                          "1:6: found no matching overload",
		`tool = "a"`:                         "1:6: Syntax error",
		`tool.matches("(")`:                  "1:14: invalid matches argument",
		`now > timestamp("noon")`:            "1:17: invalid timestamp argument",
		``:                                   "1:1: Syntax error",
		strings.Repeat("[", 50_000):          "recursion",
		strings.Repeat("1+", 200_000):        "size exceeds limit",
	} {
		_, err := NewEnv(nil, nil).Check(source)
		var issue *Issue
		require.ErrorAs(t, err, &issue, shorten(source))
		assert.Contains(t, issue.Error(), want)
	}
}

func TestErrorsNameTheCauseAndHoldNoContent(t *testing.T) {
	a := &verdict.Action{Facts: object{"people": object{}},
		Args: object{"s": secret, "n": 0, "l": []any{object{secret: 1}}, "re": "(" + secret, "odd": struct{ S string }{secret}}}
	answers(t, a, map[string]string{
		`args.amount > 5`:                      "args.amount is missing",
		`args.s > 5`:                           "args.s is a string, which does not fit in args.s > 5",
		`args.n * 1.5 > 1.0`:                   "args.n is an int, which does not fit in args.n * 1.5",
		`args.s`:                               "args.s is a string, not a boolean",
		`args.s.x == 1`:                        "args.s is a string, which does not fit in args.s.x",
		`args.n.all(x, true)`:                  "args.n is an int, not a list or a map",
		`facts.people[args.s] > 0`:             "facts.people[args.s] is missing",
		`args.l.all(p, p.amount > 0)`:          "args.l[*].amount is missing",
		`1 / args.n == 1`:                      "1 / args.n divides by zero",
		`args.n - 2 - 9223372036854775807 < 0`: "overflows",
		`timestamp(args.s) < now`:              "timestamp(args.s) is given a value that is malformed or out of range",
		`ip(args.s).isLoopback()`:              "ip(args.s) is given a value that is malformed",
		`now.getHours(args.s) > 1`:             "now.getHours(args.s) is given a value",
		`tool.matches(args.re)`:                "tool.matches(args.re) is given a value",
		`args.odd == 1`:                        "args.odd depends on a Go value that rules cannot read",
		`args.?x.value() == 1`:                 "args.?x.value() reads an optional that has no value",
		`args.amount > 5 && false`:             "false",
		`args.amount > 5 || args.n == 0`:       "true",
	})
}

func TestUnknownFailsWhatDependsOnIt(t *testing.T) {
	const fails = "not known until the call runs"
	word := verdict.Unknown{Text: secret}
	a := &verdict.Action{Facts: object{"live": word},
		Args: object{"argv": []any{"rm", word, "-f"}, "named": namedList{word}, "m": namedMap{"k": word}}}
	answers(t, a, map[string]string{
		`args.argv[1] == "x"`:                   "args.argv[1] depends on a value that is " + fails,
		`"x" in args.argv`:                      fails,
		`"x" in args.named`:                     fails,
		`!("x" in args.argv + ["y"])`:           fails,
		`args.argv == ["rm", "x", "-f"]`:        fails,
		`args.argv != ["rm", "x", "-f"]`:        fails,
		`args.argv in [["rm", "x", "-f"]]`:      fails,
		`args.m == {"k": 1}`:                    fails,
		`args.argv.join(" ").contains("x")`:     fails,
		`args.argv.exists(w, w == "x")`:         fails,
		`args.argv.filter(w, true).size() == 3`: fails,
		`sets.intersects(args.argv, ["x"])`:     fails,
		`sets.equivalent(args.argv, ["x"])`:     fails,
		`args.argv.distinct().size() == 3`:      fails,
		`"%s".format([args.argv]) == ""`:        fails,
		`facts.live.x == 1`:                     fails,
		`has(facts.live.x)`:                     fails,
		`facts.?live.orValue(1) == 1`:           fails,
		`facts.?live.?x.hasValue()`:             fails,

		`has(facts.live)`:                  "true",
		`"-f" in args.argv`:                "true",
		`args.argv.exists(w, w == "-f")`:   "true",
		`args.argv == ["ls", "x", "-f"]`:   "false",
		`args.argv.slice(0, 1) == ["rm"]`:  "true",
		`args.argv.last().value() == "-f"`: "true",
		`type(args.argv) == list`:          "true",
	})
}

func TestInputs(t *testing.T) {
	a := &verdict.Action{Tool: "pay", Agent: verdict.Agent{Role: "r"},
		Args: object{"n": 3, "b": 2.0, "i": 3, "big": json.Number("18446744073709551615"), "raw": json.RawMessage(`{"a":[1]}`),
			"addr": netip.MustParseAddr("10.0.0.1"), "at": time.Unix(0, 0), "ids": []json.Number{"9007199254740993"}},
		Session: verdict.Session{Seen: object{"flagged": object{"3": true, "0": true, "2.5": true}}}}
	answers(t, a, map[string]string{
		`args.n / 2.0 == 1.5 && args.i / 2 == 1`:                                                         "true",
		`args.all(k, k != "n" || type(args[k]) == double)`:                                               "true",
		`session.calls.a + session.calls[tool] == 0 && !has(session.calls.a) && !("a" in session.calls)`: "true",
		`args.b * 2 == 4`:                   "true",
		`args.big == 18446744073709551614u`: "false",
		`args.ids[0] == 9007199254740993 && !(9007199254740992 in args.ids)`:                         "true",
		`args.raw.a == [1] && args.at < timestamp("1971-01-01T00:00:00Z")`:                           "true",
		`cidr("10.0.0.0/8").containsIP(args.addr)`:                                                   "true",
		`has(agent.role) && !has(agent.id) && !has(session.calls)`:                                   "true",
		`agent.?id.orValue("none") == "none" && [agent].all(a, a.role == "r")`:                       "true",
		`args.i in session.seen.flagged && args.n in session.seen.flagged`:                           "true",
		`[3u, 2.5, -0.0].all(id, session.seen.flagged[id] && session.seen.?flagged[?id].hasValue())`: "true",
		`4 in session.seen.flagged || 3 in {"3": true, 4: true}`:                                     "false",
	})
}

func TestValue(t *testing.T) {
	a := &verdict.Action{Args: object{"s": "A", "l": []int{1}, "nan": math.NaN(), "u": []any{verdict.Unknown{}}}, Time: time.Unix(0, 0).UTC()}
	for source, want := range map[string]any{
		`{"a": args.l + [2u, 0.5, null], "b": args.s + result.id}`: object{"a": []any{int64(1), int64(2), 0.5, nil}, "b": "A7"},
		`[args.?s, args.?none, 18446744073709551615u]`:             []any{"A", nil, uint64(math.MaxUint64)},
		`[now, duration("1m"), b"a", ip("::1")]`:                   []any{"1970-01-01T00:00:00Z", "60s", "YQ==", "::1"},
	} {
		got, err := compiled(t, source).Value(a, object{"id": "7"})
		require.NoError(t, err, source)
		_, err = compiled(t, `args.s + "later runs reuse the frame"`).Value(a, nil)
		require.NoError(t, err)
		assert.Equal(t, want, got, source)
	}
	for _, source := range []string{`args.nan`, `args.u`, `{1: 2}`, `args.none`} {
		_, err := compiled(t, source).Value(a, nil)
		assert.Error(t, err, source)
	}
}

func TestLimits(t *testing.T) {
	items := make([]any, 100_000)
	for i := range items {
		items[i] = object{"id": fmt.Sprint("item-", i), "n": int64(i)}
	}
	cycle := object{}
	cycle["a"], cycle["b"] = cycle, cycle
	a := &verdict.Action{Args: object{"l": items, "few": items[:10], "text": strings.Repeat("lorem IP ", 1<<20), "cycle": cycle,
		"words": slices.Repeat([]string{"a"}, 100_000), "pattern": "(a?){900}x"}}
	const costly = "exceeds the cost limit"
	answers(t, a, map[string]string{
		`args.l.all(x, x.n >= 0 && x.id.matches("^item-[0-9]+$") && x.id.lowerAscii() != "")`: "true",
		`args.l.filter(x, x.n % 2 == 0).map(x, x.id).sort().size() == 50000`:                  "true",
		`args.l.exists(x, x.id.substring(1).indexOf("z") >= 0)`:                               "false",
		`args.l.all(x, size(args.l.filter(y, y.n < 0)) == 0)`:                                 "true", // the inner one runs once
		`args.text.matches("(?i)secret|token") || args.text.lowerAscii().contains("key")`:     "false",
		`args.text.matches("^(x|y)*x(x|y){20}") || args.text.matches(args.few[0].id)`:         "false",
		`args.text.indexOf("zz") < 0 && args.text.split(" ").size() > 1000000`:                "true",

		`args.l.all(x, args.l.all(y, x.n + y.n >= 0))`:            costly,
		`args.l.exists(x, (args.text + x.id).contains("?"))`:      costly,
		`args.l.exists(x, x.id in args.words)`:                    costly,
		`args.l.distinct().size() > 0`:                            costly,
		`args.words.join(args.text) == ""`:                        costly,
		`args.text.replace("", args.text) == ""`:                  costly,
		`args.text.replace("l", args.text) == ""`:                 costly,
		`args.text.matches(args.pattern)`:                         costly,
		`args.l.all(x, lists.range(900000 + x.n % 2).size() > 0)`: costly,
		`args.cycle == args.cycle`:                                costly,
		`"%s".format([args.cycle]) == ""`:                         costly,
	})
}

func TestFast(t *testing.T) {
	a := realisticCall("book")
	a.Time, a.Args["count"], a.Args["tags"] = time.Unix(1714557600, 0), json.Number("1200"), []string{"a", "b"}
	for _, source := range []string{
		`args.count * 2 > 5 && "b" in args.tags && args.tags.join(" ").split(" ") == args.tags`,
		`(args.to + "/" + string(args.count)).replace("@", " at ").upperAscii().trim().endsWith("0")`,
		`now.getHours("Asia/Tokyo") > 9 && now - timestamp("2024-01-01T00:00:00Z") > duration("1h")`,
		`{"B": 1}[args.zone] == 1 && sets.contains(args.tags, ["a"]) && type(args.zone) == string`,
		`args.route.all(k, k in ["via"]) && args.?none.?deeper.orValue(args.tags.first().value()) == "a"`,
		`args.none > 1`, `args.zone > 1`, `args.zone + 1 == 2`, `args.speed.contains("a")`, `args.zone`,
	} {
		x := compiled(t, source)
		assert.True(t, x.Fast(), source)
		ok, err := x.Bool(a, nil)
		assert.Equal(t, strings.Contains(source, "&&") || strings.Contains(source, "endsWith"), ok, "%s: %v", source, err)
		assert.Zero(t, allocations(func() { _, _ = x.Bool(a, nil) }), source)
	}
	assert.False(t, compiled(t, `isIP(args.host)`).Fast())
}

// allocations returns the fewest of several counts, since the race detector
// makes sync.Pool drop frames at random.
func allocations(run func()) float64 {
	fewest := math.Inf(1)
	for range 20 {
		fewest = min(fewest, testing.AllocsPerRun(1, run))
	}
	return fewest
}

func TestLimitsFromBothSides(t *testing.T) {
	nested := func(levels int) (v any) {
		for range levels {
			v = []any{v}
		}
		return v
	}
	const costly = "exceeds the cost limit"
	answers(t, &verdict.Action{Args: object{
		"deep": nested(maxDepth + 1), "deeper": nested(maxDepth + 2),
		"pattern": strings.Repeat("a", 1<<14), "longer": strings.Repeat("a", 1<<14+1),
	}}, map[string]string{
		`args.deep == args.deep`: "true", `args.deeper == args.deeper`: costly,
		`"b".matches(args.pattern)`: "false", `"b".matches(args.longer)`: costly,
	})
}
