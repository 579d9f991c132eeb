package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// entry runs one entry of a literal. It returns kUnset for one that is marked
// optional and has no value.
func (n *node) entry(f *frame, optional bool) value {
	switch v := n.run(f); {
	case !optional || v.k == kErr:
		return v
	case v.k == kNone:
		return value{}
	case v.k >= kSome:
		return n.blame(v.unwrap())
	}
	return n.blame(fail(rejected))
}

func (c *compiler) list(e ast.ListExpr) *node {
	optional := e.OptionalIndices()
	if len(optional) == 0 && !slices.ContainsFunc(e.Elements(), func(e ast.Expr) bool { return e.Kind() != ast.LiteralKind }) {
		return c.constants(e.Elements())
	}
	return c.node("list", fmt.Sprint(optional), c.all(e.Elements()), func(n *node) {
		elements := n.args
		n.label = "[" + labels(elements, ", ") + "]"
		n.run = func(f *frame) value {
			items, ok := f.newValues(len(elements))
			if !ok {
				return n.blame(fail(tooCostly))
			}
			items = items[:0]
			for i, element := range elements {
				if v := element.entry(f, slices.Contains(optional, int32(i))); v.k == kErr {
					return v
				} else if v.k != kUnset {
					items = append(items, v)
				}
			}
			return ofSlice(items)
		}
	})
}

// constants compiles a list of literals, which may be long, as one node.
func (c *compiler) constants(elements []ast.Expr) *node {
	items, texts := make([]value, len(elements)), make([]string, len(elements))
	for i, e := range elements {
		items[i], texts[i] = ofCEL(e.AsLiteral()), spell(e.AsLiteral())
	}
	text := "[" + strings.Join(texts, ", ") + "]"
	return c.node("constants", text, nil, func(n *node) {
		n.label = text
		n.set(ofSlice(items))
	})
}

func (c *compiler) mapLiteral(e ast.MapExpr) *node {
	var parts []*node // keys and values in turn
	var optional []bool
	for _, entry := range e.Entries() {
		entry := entry.AsMapEntry()
		parts = append(parts, c.compile(entry.Key()), c.compile(entry.Value()))
		optional = append(optional, entry.IsOptional())
	}
	return c.node("map", fmt.Sprint(optional), parts, func(n *node) {
		n.label, n.slow = "{…}", true
		n.run = func(f *frame) value {
			pairs, err := f.pairs(parts, optional)
			if err.k == kErr {
				return n.blame(err)
			}
			return n.blame(f.newMap(pairs))
		}
		if len(parts) == 0 {
			n.set(ofMap(map[string]value{}))
		}
	})
}

// pairs runs the keys and values of a map or message.
func (f *frame) pairs(parts []*node, optional []bool) (pairs []value, err value) {
	pairs, ok := f.newValues(len(parts))
	if !ok {
		return nil, fail(tooCostly)
	}
	for i, part := range parts {
		if pairs[i] = part.entry(f, i%2 == 1 && optional[i/2]); pairs[i].k == kErr {
			return nil, pairs[i]
		}
	}
	return pairs, value{}
}

func (f *frame) newMap(pairs []value) value {
	named := make(map[string]value, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if pair[0].k != kString {
			return f.newCELMap(pairs)
		}
		f.steps -= pair[0].len() / bytesCompared
		if named[pair[0].str()] = pair[1]; pair[1].k == kUnset {
			delete(named, pair[0].str())
		}
	}
	return ofMap(named)
}

func (f *frame) newCELMap(pairs []value) value {
	entries := make(map[ref.Val]ref.Val, len(pairs)/2)
	for pair := range slices.Chunk(pairs, 2) {
		if !pair[0].canBeKey() {
			return fail(badKey)
		}
		key := scalarToCEL(pair[0])
		if pair[1].k == kUnset {
			delete(entries, key)
			continue
		}
		v, err := f.toCEL(pair[1], 0)
		if v == nil {
			return err
		}
		entries[key] = v
	}
	return ofCEL(types.NewRefValMap(adapter{}, entries))
}

// message builds one of protobuf's well-known types, such as a wrapped number.
func (c *compiler) message(e ast.StructExpr) *node {
	var parts []*node
	var optional []bool
	for _, field := range e.Fields() {
		field := field.AsStructField()
		parts = append(parts, c.literal(types.String(field.Name())), c.compile(field.Value()))
		optional = append(optional, field.IsOptional())
	}
	name := e.TypeName()
	return c.node("message", fmt.Sprint(name, optional), parts, func(n *node) {
		n.label, n.slow = name+"{…}", true
		n.run = func(f *frame) value {
			pairs, err := f.pairs(parts, optional)
			if err.k == kErr {
				return n.blame(err)
			}
			fields := map[string]ref.Val{}
			for pair := range slices.Chunk(pairs, 2) {
				if pair[1].k == kUnset {
					continue
				}
				if fields[pair[0].str()], err = f.toCEL(pair[1], 0); err.k == kErr {
					return n.blame(err)
				}
			}
			return n.blame(outcome(func() ref.Val { return dialect().env.CELTypeProvider().NewValue(name, fields) }))
		}
	})
}
