package expr

import (
	"regexp"
	"strconv"
	"strings"
)

// grammar lists the forms of each sort of expression. A capital in angle
// brackets is a part: Boolean, String, Number, List, Map, Optional, Time or Any.
// <v> names a variable, which the parts after it may use.
var grammar = map[byte]struct{ leaves, forms string }{
	'B': {`args.b | true | false | <g> | <g> | has(args.s) | has(args.m.s) | has(args.m.m.n) | has(facts.l.s)`,
		`(<B> && <B>) | (<B> || <B>) | (<B> && <B> && <B>) | !<B> | (<B> ? <B> : <B>) | (<N> <r> <N>) | (<N> <r> <n>) | (<S> <r> <S>)
		| (<A> == <A>) | (<A> != <A>) | (<A> <r> <A>) | (<L> == <L>) | (<M> == <M>) | (<O> == <O>) | (<T> <r> <T>) | (<A> in <L>)
		| (<S> in <L>) | (<N> in <L>) | (<A> in <M>) | (<A> in <A>) | <S>.contains(<S>) | <S>.startsWith(<S>) | <S>.endsWith(<S>)
		| <S>.matches(<p>) | matches(<S>, <p>) | <S>.matches(<S>) | <L>.all(<v>, <B>) | <L>.exists(<v>, <B>) | <L>.exists_one(<v>, <B>)
		| <M>.all(<v>, <B>) | <A>.exists(<v>, <B>) | <O>.hasValue() | has(<M>.s) | has(<A>.n) | !has(args.?m.s) | sets.contains(<L>, <L>)
		| sets.intersects(<L>, <L>) | sets.equivalent(<L>, <L>) | (type(<A>) == <y>) | isIP(<S>) | cidr("10.0.0.0/8").containsIP(<S>)
		| math.isNaN(<N>) | bool(<A>) | dyn(<A>)`},
	'S': {`args.s | args.s | args.t | facts.s | tool | agent.role | session.task | args.m.s | <s> | <s>`,
		`(<S> + <S>) | <S>.lowerAscii() | <S>.upperAscii() | <S>.trim() | <S>.replace(<S>, <S>) | <S>.substring(<N>) | <S>.charAt(<N>)
		| <L>.join() | <L>.join(<S>) | string(<N>) | string(<S>) | string(<T>) | <L>[<N>] | <M>[<S>] | args.?s.orValue(<S>) | (<B> ? <S> : <S>)
		| session.seen.owner[<S>] | <S>.reverse() | "%s".format([<A>]) | strings.quote(<S>) | <S>.replace(<S>, <S>, <N>)`},
	'N': {`args.n | args.n | args.k | facts.n | args.m.n | args["k"] | agent.level | session.calls[?tool].orValue(0) | <n> | <n>`,
		`(<N> + <N>) | (<N> - <N>) | (<N> * <N>) | (<N> / <N>) | (<N> % <N>) | (-<N>) | size(<A>) | <S>.size() | size(<L>) | size(<M>)
		| int(<A>) | int(<N>) | double(<N>) | double(<S>) | uint(<N>) | dyn(<N>) | <S>.indexOf(<S>) | math.greatest(<N>, <N>) | math.abs(<N>)
		| args.?n.orValue(<N>) | <M>[<S>] | <L>[<N>] | (<B> ? <N> : <N>) | <T>.getHours() | <T>.getDayOfWeek("Asia/Tokyo")
		| <T>.getMonth("+02:00") | <T>.getDate() | <T>.getDayOfMonth() | <T>.getFullYear() | <T>.getMinutes("UTC") | <T>.getMonth()`},
	'L': {`args.l | args.l | args.o | facts.l | args.m.l | session.labels | carried | [<s>, <s>] | [<n>, <n>, <s>] | []`,
		`[<A>, <A>] | [<S>] | [?<O>, <A>] | (<L> + <L>) | <L>.filter(<v>, <B>) | <L>.map(<v>, <A>) | <L>.map(<v>, <B>, <A>)
		| <M>.filter(<v>, <B>) | <M>.map(<v>, <A>) | <S>.split(<S>) | <L>.slice(<N>, <N>) | <L>.distinct() | <L>.sort() | <L>.reverse()
		| <L>.flatten() | <L>.sortBy(<v>, <N>) | lists.range(<N> % 5) | args.?l.orValue(<L>) | (<B> ? <L> : <L>)`},
	'M': {`args.m | args.m | facts.m | args.m.m | args | facts | session.seen.owner | {"s": <s>} | {}`,
		`{string(<S>): <A>} | {<n>: <A>} | {?"s": <O>} | args.o[<N>] | args.?m.orValue(<M>) | (<B> ? <M> : <M>)`},
	'O': {`args.?s | args.?n | args.?m.s | args.?m.?n | args.m.?l[0] | args.l[?1] | args.s.?s | optional.none()`,
		`<M>[?<A>] | <L>[?<N>] | <A>.?s | <O>.or(<O>) | optional.of(<A>) | optional.ofNonZeroValue(<A>) | <L>.first() | <L>.last()
		| <O>.optMap(<v>, <A>) | <O>.optFlatMap(<v>, <O>) | args.?m[<S>] | optional.of(optional.of(<O>)).value().value()`},
	'T': {`now | timestamp("2024-05-01T10:00:00Z") | timestamp("2262-04-11T00:00:00Z") | timestamp("1680-01-01T00:00:00Z") | dyn(duration("-90m")) | args.t`,
		`(<T> + duration("48h")) | (<T> - duration("2562047h")) | dyn(<T> - <T>) | (dyn(<T>) + dyn(<T>)) | timestamp(<S>) | dyn(duration(<S>))`},
	'A': {`args.s | args.n | args.l | args.m | args.b | args.t | args.none | dyn(null) | dyn(<s>) | dyn(<n>) | dyn(b"a")`,
		`dyn(<B>) | dyn(<S>) | dyn(<S>) | dyn(<N>) | dyn(<N>) | dyn(<L>) | dyn(<M>) | dyn(<T>) | <A>.s | <A>[<A>] | <O>.orValue(<A>)
		| <O>.value() | (<A> + <A>) | dyn({"a": 1, "b": <A>, "a": 2}[<S>]) | dyn({1: "a", 2u: "b", true: "c"}[<A>])`},

	// The tests that a tree forks on, or sifts by.
	'g': {leaves: `(<f> == <k>) | (<f> == <k>) | (<k> == <f>) | (<f> != <k>) | (<f> in [<k>, <k>, <k>]) | (<f> == <k> || <f> == <k>) | (args.n == <n> || <n> == args.n)
		| (tool == <t>) | (tool == <t>) | (tool in [<t>, <t>]) | (tool == <t> || tool in [<t>]) | (agent.role == <t>) | <f>.startsWith(<x>)
		| args.s.startsWith(<x>) | (args.s.startsWith(<x>) || args.s.startsWith(<x>)) | (<t> in session.labels) | (<k> in args.l)
		| (<t> in carried || <t> in carried) | (<t> in args.m) | (args.n > <n>) | (<f> <r> <n>) | (args.n <r> <n>)
		| !(args.n <r> <n>) | has(args.n) | !has(facts.s) | (has(args.s) == false) | (has(args.s) != true) | !args.b | !args.s.startsWith(<x>) | agent.role.startsWith(<x>)
		| !(<f> in [<k>, <k>]) | !(args.s == <k> || args.s == <k>)`},
	'f': {leaves: `args.s | args.s | args.n | args.n | args.b | args.m.s | facts.s | dyn(args.s.lowerAscii()) | dyn(args.?t.orValue("a"))`},
	'k': {leaves: `<t> | <t> | <n> | <n> | true | false | null`},
	't': {leaves: `"a" | "b" | "c" | "d" | "ab" | "pay" | ""`},
	'x': {leaves: `"" | "a" | "ab" | "/" | "/a" | "/a/" | "/b" | "b" | "/a/b/c/d" | "/a/b/c/d/" | "/a/b/c/d/e/f/g/h" | "/a/b/c/d/e/f/g/h/"`},
	'n': {leaves: `0 | 1 | 1 | 2 | 3 | (-1) | 0.0 | 1.0 | 0.5 | 2.0 | 1u | 2u | 9007199254740992 | 9007199254740993 | 9007199254740991
		| 9007199254740992.0 | 9223372036854775807 | (-9223372036854775808) | 18446744073709551615u | 1e308`},
	'r': {leaves: `< | <= | > | >= | == | !=`},
	'p': {leaves: `"^a" | "b$" | "(?i)^ ?ab" | "^[a-c]+$" | "\\bb\\b" | "(?m)^b" | "^/a(/.*)?$" | "\\pL{2}" | "" | "(a|b)*a(a|b){16}"`},
	'y': {leaves: `string | int | uint | double | list | map | bool | null_type | bytes | google.protobuf.Timestamp`},
}

var (
	separator   = regexp.MustCompile(`\s+\| `)
	placeholder = regexp.MustCompile(`<[a-zA-Z]>`)
	choices     = func() map[byte][2][]string {
		all := map[byte][2][]string{}
		for sort, g := range grammar {
			all[sort] = [2][]string{separator.Split(g.leaves, -1), separator.Split(g.forms, -1)}
		}
		return all
	}()
)

func (g *generator) expression(sort byte, depth int) string {
	if sort == 's' {
		return strconv.Quote(pick(g, words...))
	}
	form := pick(g, choices[sort][0]...)
	if part := sort <= 'Z'; part && depth > 0 && g.IntN(4) > 0 {
		form = pick(g, choices[sort][1]...)
	} else if part && sort != 'O' && len(g.vars) > 0 && g.IntN(2) == 0 {
		form = pick(g, g.vars...) + pick(g, "", "", "", ".s", ".n")
	}
	outer := g.vars
	defer func() { g.vars = outer }()
	return placeholder.ReplaceAllStringFunc(form, func(p string) string {
		if p == "<v>" {
			name := pick(g, "x", "y", "z", "x", "y", "z", "tool")
			g.vars = append(g.vars, name)
			return name
		}
		return g.expression(p[1], depth-1)
	})
}

// condition returns a rule's condition, often with terms of earlier ones. A simple
// one has only the tests that a tree forks on, or sifts by.
func (g *generator) condition(shared *[]string, simple bool) string {
	terms := make([]string, 1+g.IntN(4))
	for i := range terms {
		switch n := g.IntN(10); {
		case n < 6 || simple:
			terms[i] = g.expression('g', 0)
		case n < 8 && len(*shared) > 0:
			terms[i] = pick(g, *shared...)
		default:
			terms[i] = g.expression('B', 1+g.IntN(3))
			*shared = append(*shared, terms[i])
		}
	}
	return strings.Join(terms, " && ")
}
