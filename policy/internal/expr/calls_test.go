package expr

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// secret is in actions and never in expressions, so no error may hold it.
const secret = "hunter2"

var (
	tools     = []string{"a", "b", "c", "d", "ab", "pay", ""}
	catalogue = map[string][]string{"pay": {"n", "k"}, "a": {"n"}}
	integers  = map[string][]string{"pay": {"b"}, "b": {"n"}}
	words     = []string{"", "a", "b", "c", "ab", "abc", "A", " aB ", "/a", "/a/b", "/b", "a,b", "é", "ÉK", "1", "-2", "1.5",
		"10.0.0.1", "1h", "2024-05-01T10:00:00Z", "s", "n", "/a/b/c/d", "/a/b/c/d/e/f/g/h/i", "/a/b/c/dXe/f/g/h/"}
)

type (
	namedString string
	namedInt    int16
	namedList   []any
	namedMap    map[string]any
)

// A call is an action, and its twin for the oracle.
type call struct {
	action  verdict.Action
	input   map[string]any
	unknown bool // the twin has some value where the action has an Unknown
}

type generator struct {
	*rand.Rand
	vars              []string
	unknowns, unknown bool
}

func newGenerator(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

// number returns a Go number, and the int64, uint64 or float64 that it means.
func (g *generator) number() (v, twin any) {
	i := g.IntN(5) - 1
	switch u := uint64(i + 1); g.IntN(12) {
	case 0:
		return pick[any](g, i, int8(i), int16(i), int32(i), namedInt(i)), int64(i)
	case 1:
		return pick[any](g, uint(u), uint8(u), uint16(u), uint32(u), u, uintptr(u)), u
	case 2:
		return float32(i) / 2, float64(i) / 2
	case 3:
		n := pick(g, [2]any{"2", int64(2)}, [2]any{"1.0", 1.0}, [2]any{"1e3", 1e3}, [2]any{"9007199254740993", int64(1<<53 + 1)},
			[2]any{"18446744073709551615", uint64(math.MaxUint64)}, [2]any{"99999999999999999999", 1e20})
		return json.Number(n[0].(string)), n[1]
	case 4, 5:
		v = pick[any](g, int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53), int64(1<<53+1), int64(1<<53-1), int64(1<<32),
			uint64(math.MaxUint64), uint64(1<<63), float64(1<<53), float64(1<<63), -float64(1<<63), float64(1<<64),
			math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 1e308)
	case 6, 7:
		v = float64(i) + pick(g, 0, 0, 0.5)
	default:
		v = int64(i)
	}
	return v, v
}

// datum returns a value that is mostly of the sort that its key suggests.
func (g *generator) datum(key string, depth int) (v, twin any) {
	if g.IntN(7) == 0 {
		key = pick(g, "s", "n", "l", "m", "b", "null", "time")
	}
	if g.unknowns && g.IntN(10) == 0 {
		g.unknowns = false
		_, twin = g.datum(key, depth)
		g.unknowns, g.unknown = true, true
		return verdict.Unknown{Text: secret}, twin
	}
	switch {
	case key == "n" || key == "k":
		return g.number()
	case key == "b":
		v = g.IntN(2) == 0
	case key == "null":
	case key == "time":
		v = pick[any](g, time.Unix(1714557600, 0).UTC(), time.Hour, time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC), []byte("a"), []byte{})
	case (key == "l" || key == "o") && depth < 3:
		return g.listDatum(key, depth)
	case key == "m" && depth < 3:
		return g.mapDatum(depth)
	default:
		s := pick(g, words...)
		if g.IntN(10) == 0 {
			s = pick(g, secret, "/a/"+secret, "a\xffB", "a\nb")
		}
		if g.IntN(20) == 0 {
			return namedString(s), s
		}
		v = s
	}
	return v, v
}

func (g *generator) listDatum(key string, depth int) (v, twin any) {
	if g.IntN(8) == 0 {
		v = pick[any](g, []string{"a", secret, "b"}, []int{1, 2}, []float64{1, 0.5}, []int64{0}, []uint16{1, 2}, [2]string{"a", "a"},
			[]bool{true}, []map[string]any{{"s": "a"}}, []string(nil), [][]string{{"a"}, {}})
		return v, v
	}
	item := pick(g, "s", "s", "n", "l")
	if key == "o" {
		item = "m"
	}
	items, twins := []any{}, []any{}
	for range g.IntN(4) {
		v, twin := g.datum(item, depth+1)
		items, twins = append(items, v), append(twins, twin)
	}
	if g.IntN(10) == 0 {
		return namedList(items), twins
	}
	return items, twins
}

func (g *generator) mapDatum(depth int) (v, twin any) {
	if g.IntN(8) == 0 {
		v = pick[any](g, map[string]int{"a": 1, "n": 2}, map[string]string{"s": "a", secret: "b"}, map[string]bool{"b": true},
			map[string]float64{"n": 1.5}, map[string][]string{"l": {"a"}}, map[int64]string{1: "a", 2: "b"},
			map[string]uint8{"n": 1}, map[string]any(nil))
		return v, sorted(v)
	}
	entries, twins := g.object(depth+1, 2, "s", "n", "a", "l", "m", secret)
	if g.IntN(10) == 0 {
		return namedMap(entries), sorted(twins)
	}
	return entries, sorted(twins)
}

// object leaves out one key in so many.
func (g *generator) object(depth, oneIn int, keys ...string) (entries, twins map[string]any) {
	entries, twins = map[string]any{}, map[string]any{}
	for _, key := range keys {
		if g.IntN(oneIn) != 0 {
			entries[key], twins[key] = g.datum(key, depth)
		}
	}
	return entries, twins
}

func (g *generator) call() *call {
	g.unknowns, g.unknown = g.IntN(8) == 0, false
	labels := func() []string { return []string{pick(g, words[:5]...), pick(g, words[:5]...)}[:g.IntN(3)] }
	a := verdict.Action{
		Tool: pick(g, tools...), Carried: labels(),
		Agent: verdict.Agent{ID: secret, Role: pick(g, words[:4]...), Level: g.IntN(3)},
		Time:  pick(g, time.Unix(1714557600+g.Int64N(1e7), 0).UTC(), time.Unix(1714557600, 5).In(time.FixedZone("", 7200)), time.Time{}),
		Session: verdict.Session{Task: pick(g, words...), Labels: labels(), Calls: map[string]int{pick(g, tools...): g.IntN(3)},
			Seen: map[string]any{"owner": map[string]any{pick(g, words[:5]...): "a"}}},
	}
	input := oracleInput(&a)
	var args, facts map[string]any
	a.Args, args = g.object(0, 8, "s", "t", "n", "k", "b", "l", "o", "m")
	a.Facts, facts = g.object(0, 8, "s", "n", "l", "m")
	for _, name := range catalogue[a.Tool] {
		switch n := args[name].(type) {
		case int64, uint64:
			args[name] = reflect.ValueOf(n).Convert(reflect.TypeFor[float64]()).Interface()
		}
	}
	for _, name := range integers[a.Tool] {
		if n, ok := args[name].(uint64); ok && n < 1<<53 {
			args[name] = int64(n)
		} else if n, ok := args[name].(float64); ok && n == math.Floor(n) && math.Abs(n) < 1<<53 {
			args[name] = int64(n)
		}
	}
	input["args"], input["facts"] = sorted(args), sorted(facts)
	return &call{a, input, g.unknown}
}
