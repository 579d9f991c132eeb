package strict

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A Node is a value in a document, or the absence of one. Reading an absent
// Node gives a zero value and is no mistake.
type Node struct {
	doc  *Doc
	y    *yaml.Node
	name string // the key that it stands under, for messages
}

func (n Node) child(y *yaml.Node, name string) Node {
	for y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	return Node{n.doc, y, name}
}

// Given reports whether the value is in the document.
func (n Node) Given() bool { return n.y != nil }

// Line returns the line on which a given value starts.
func (n Node) Line() int { return n.y.Line }

// Fail records a mistake at the value. That of an absent value has been
// recorded by whatever needed it.
func (n Node) Fail(message, fix string) {
	if n.y != nil {
		n.doc.fail(n.y.Line, n.y.Column, message, fix)
	}
}

// FailAt records a mistake at the rune with this index in a scalar.
func (n Node) FailAt(index int, message, fix string) {
	if len(n.doc.Errors) < MaxProblems {
		line, column := n.doc.locate(n.y, index)
		n.doc.fail(line, column, message, fix)
	}
}

// WarnAt records a doubt about the rune with this index in a scalar.
func (n Node) WarnAt(index int, message, fix string) {
	if len(n.doc.Warnings) < MaxProblems {
		line, column := n.doc.locate(n.y, index)
		n.doc.Warnings = append(n.doc.Warnings, Problem{line, column, message, fix})
	}
}

// MaxProblems is how many errors, and how many warnings, are worth finding.
const MaxProblems = 1000

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

// Empty reports whether the value is absent or null.
func (n Node) Empty() bool { return n.y == nil || isNull(n.y) }

// IsMap reports whether the value is a mapping.
func (n Node) IsMap() bool { return n.y != nil && n.y.Kind == yaml.MappingNode }

// List returns the items of a list. Any other value is a list of one.
func (n Node) List() []Node {
	if n.Empty() {
		return nil
	}
	if n.y.Kind != yaml.SequenceNode {
		return []Node{n}
	}
	items := make([]Node, len(n.y.Content))
	for i, y := range n.y.Content {
		items[i] = n.child(y, n.name)
	}
	return items
}

// An Entry is one key of a mapping and its value.
type Entry struct {
	Name       string
	Key, Value Node
}

// Entries returns a mapping's entries in order, then those that << merges in.
func (n Node) Entries() []Entry {
	if n.Empty() {
		return nil
	}
	if !n.IsMap() {
		n.Fail(fmt.Sprintf("%s must be a mapping", n.label()), "write `key: value` lines, with a space after each colon")
		return nil
	}
	entries := make([]Entry, 0, len(n.y.Content)/2)
	lines := make(map[string]int)
	var merged []Entry
	for pair := range slices.Chunk(n.y.Content, 2) {
		key := n.child(pair[0], "a key")
		name := key.y.Value
		switch line, repeated := lines[name]; {
		case key.y.Kind != yaml.ScalarNode:
			key.Fail("a key must be text", quoteFix)
		case key.y.ShortTag() == "!!merge":
			for _, from := range n.child(pair[1], name).List() {
				merged = append(merged, from.Entries()...)
			}
		case repeated:
			key.Fail(fmt.Sprintf("%q is repeated: it is also on line %d", name, line), "keep one of the two")
		default:
			lines[name] = key.y.Line
			entries = append(entries, Entry{name, key, n.child(pair[1], name)})
		}
	}
	for _, e := range merged {
		if _, overridden := lines[e.Name]; !overridden {
			lines[e.Name] = 0
			entries = append(entries, e)
		}
	}
	return entries
}

func (n Node) label() string {
	if n.name == "" {
		return "the file"
	}
	return n.name
}

// Fields is a mapping with a fixed set of keys.
type Fields struct {
	Node
	what    string
	entries []Entry
	meant   []string // keys that were misspelled, and so are not reported missing
}

// Fields reads a mapping that may have only the given keys. What names it in
// messages, as in "a rule".
func (n Node) Fields(what string, keys ...string) Fields {
	f := Fields{Node: n, what: what, entries: n.Entries()}
	if !n.Empty() && !n.IsMap() {
		f.meant = keys
	}
	for _, e := range f.entries {
		if slices.Contains(keys, e.Name) {
			continue
		}
		fix := "use one of " + strings.Join(keys, ", ")
		if near := nearest(e.Name, keys); near != "" {
			fix = fmt.Sprintf("did you mean %q?", near)
			f.meant = append(f.meant, near)
		} else if n.y.Style&yaml.FlowStyle != 0 && e.Value.Empty() {
			fix = "inside { }, put a space after each colon, and a value that holds a comma in quotes"
		}
		e.Key.Fail(fmt.Sprintf("unknown key %q in %s", e.Name, what), fix)
	}
	return f
}

// Get returns the value of a key, which may be absent.
func (f Fields) Get(key string) Node {
	for _, e := range f.entries {
		if e.Name == key {
			return e.Value
		}
	}
	return Node{doc: f.doc, name: key}
}

// Need is Get for a key whose absence is a mistake.
func (f Fields) Need(key string) Node {
	n := f.Get(key)
	if !n.Given() && !slices.Contains(f.meant, key) {
		f.Fail(fmt.Sprintf("%s needs %q", f.what, key), fmt.Sprintf("add `%s: …`", key))
	}
	return n
}
