package expr

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

var globals = map[string]func(*frame) value{
	"tool":    func(f *frame) value { return ofString(f.Tool) },
	"args":    func(f *frame) value { return value{kMap, argsMap, goMap[any](f.Args)} },
	"carried": func(f *frame) value { return ofSlice(f.Carried) },
	"facts":   func(f *frame) value { return ofMap(f.Facts) },
	"now":     func(f *frame) value { return ofTime(f.Time) },
	"agent":   func(f *frame) value { return f.record("Agent") },
	"session": func(f *frame) value { return f.record("Session") },
}

// record returns agent or session whole, which few expressions ask for.
func (f *frame) record(typeName string) value {
	fields := map[string]value{}
	for name, field := range recordFields[typeName] {
		fields[name] = field.read(f)
	}
	return ofMap(fields)
}

func (c *compiler) ident(e ast.Expr) *node {
	for _, v := range slices.Backward(c.scope) {
		if v.name == e.AsIdent() {
			return v.node
		}
	}
	if ref := c.ast.ReferenceMap()[e.ID()]; ref != nil && ref.Value != nil {
		return c.literal(ref.Value)
	}
	name := strings.TrimPrefix(e.AsIdent(), ".")
	return c.node(name, "global", nil, func(n *node) {
		n.label = name
		if read := globals[name]; read != nil {
			if n.run, n.safe = read, true; name == "tool" {
				n.place.in = inTool
			}
		} else if name == "result" {
			n.run = func(f *frame) value { return n.blame(ofGo(f.result)) }
		} else if typ, ok := dialect().env.CELTypeProvider().FindIdent(name); ok {
			n.set(ofCEL(typ))
		} else {
			n.set(ofCEL(types.NewObjectType(name)))
		}
	})
}

// An access is a way to read a field or an item.
type access string

const (
	required  access = "[]"  // a.b and a[b]
	ifPresent access = "[?]" // a.?b and a[?b]
	presence  access = "has" // has(a.b)

	opCatalogued = "catalogued" // an argument whose type of number some tools fix
)

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (c *compiler) selection(from ast.Expr, key *node, how access) *node {
	of := c.compile(from)
	fields := recordFields[c.ast.GetType(from.ID()).TypeName()]
	named := key.value.k == kString
	n := c.node(string(how), "", []*node{of, key}, func(n *node) {
		n.label, n.costly = selectionLabel(of, key, how), true
		switch {
		case named && fields != nil:
			n.field(fields[key.value.str()], how)
		case named && how != ifPresent && (of.op == "args" || of.op == "facts"):
			n.topLevel(how == presence)
		default:
			n.selection(how)
		}
	})
	if named && how == required && of.op == "args" {
		if tools := c.numbers[key.value.str()]; tools != nil {
			return c.node(opCatalogued, "", []*node{n}, func(typed *node) {
				typed.label = n.label
				typed.run = func(f *frame) value { return f.asCatalogued(n.run(f), tools) }
			})
		}
	}
	return n
}

// raw returns n without the catalogue's conversion, which changes no comparison
// with a small constant.
func (n *node) raw() *node {
	if n.op == opCatalogued {
		return n.args[0]
	}
	return n
}

func selectionLabel(of, key *node, how access) string {
	mark := ""
	if how == ifPresent {
		mark = "?"
	}
	label := of.operand() + "[" + mark + key.label + "]"
	if key.value.k == kString && plainName.MatchString(key.value.str()) {
		label = of.operand() + "." + mark + key.value.str()
	}
	if how == presence {
		return "has(" + label + ")"
	}
	return label
}

// field reads from agent or session, where a field is present unless it is empty.
func (n *node) field(field field, how access) {
	of, key := n.args[0], n.args[1].value
	read := field.read
	if n.safe = of.op == "agent" || of.op == "session"; !n.safe {
		read = func(f *frame) value {
			v := of.run(f)
			if v.k == kErr {
				return v
			}
			return n.blame(f.index(v, key, required))
		}
	}
	n.run, n.costly = read, false
	if of.op == "agent" && key.str() == "role" && how == required {
		n.place.in = inRole
	}
	if how != required {
		n.run = func(f *frame) value {
			v := read(f)
			switch {
			case v.k == kErr:
				return v
			case how == presence:
				return ofBool(!v.zero())
			case v.zero():
				return value{k: kNone}
			}
			return f.wrap(v)
		}
	}
}

// topLevel reads or tests for args.name or facts.name, the commonest things that rules do.
func (n *node) topLevel(testOnly bool) {
	at := place{inArgs, testOnly, n.args[1].value.str()}
	if n.args[0].op == "facts" {
		at.in = inFacts
	}
	n.place = at
	n.run = func(f *frame) value {
		v := at.read(&f.Action)
		if v.k == kUnset {
			v = fail(missing)
		}
		return n.blame(v)
	}
}

func (n *node) selection(how access) {
	from, by := n.args[0], n.args[1]
	n.run = func(f *frame) value {
		of, how := from.run(f), how
		if of.k >= kSome { // what follows an optional is optional too
			if of = n.blame(of.unwrap()); how == required {
				how = ifPresent
			}
		} else if of.k == kNone {
			if how == presence {
				return ofBool(false)
			}
			return of
		}
		if of.k == kErr {
			return of
		}
		key := by.value
		if key.k == kUnset {
			if key = by.run(f); key.k == kErr {
				return key
			}
		}
		// The commonest case goes without the calls below.
		if m, ok := of.x.(goMap[any]); ok && how == required && key.k == kString && (of.n == 0 || of.n == seenTable) {
			f.steps -= key.len() / bytesCompared
			if v, ok := m[key.str()]; ok {
				return n.blame(ofGo(v))
			}
		}
		return n.blame(f.index(of, key, how))
	}
}

func (f *frame) index(of, key value, how access) value {
	var v value
	switch {
	case !key.canBeKey():
		return failOn(mismatch, of, key)
	case of.k == kMap:
		v = f.get(of, key)
	case of.k == kList:
		i := key.float()
		if !key.number() || i != math.Trunc(i) || math.Abs(i) >= math.MaxInt64 && key.k != kInt {
			return failOn(mismatch, of, key)
		}
		if i >= 0 && i < float64(of.n) {
			v = of.at(int(i))
		}
	case how == required:
		return failOn(mismatch, of, key)
	}
	switch {
	case how == presence:
		return ofBool(v.k != kUnset)
	case how == required && v.k == kUnset && of.k == kMap && of.n == callsMap && key.k == kString:
		return ofInt(0)
	case how == required && v.k == kUnset:
		return fail(missing)
	case how == required:
		return v
	case v.k == kUnset:
		return value{k: kNone}
	}
	return f.wrap(v)
}
