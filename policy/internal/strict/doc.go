// Package strict reads one YAML document, value by value, and collects every
// mistake in it with its position and a likely fix.
//
// No read fails: a wrong value is recorded and gives the zero value, so that
// the caller goes on and the author hears of all mistakes at once.
package strict

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a document.
const (
	MaxSize  = 16 << 20    // bytes of source
	maxDepth = 100         // levels of nesting
	maxAdded = 4 * MaxSize // bytes that aliases stand for
	nodeSize = 32          // what a value counts towards maxAdded, besides its text
)

// A Problem is a mistake at a place in the document.
type Problem struct {
	Line, Column int
	Message, Fix string
}

// A Doc is a parsed document and what has been found wrong with it.
type Doc struct {
	Text     string // the source as UTF-8, without a byte order mark, lines ending in \n
	Root     Node   // absent if the source is not YAML
	Errors   []Problem
	Warnings []Problem

	compared int             // names, in looking for what was meant
	lines    []int           // where each line of Text starts
	bareTags map[[2]int]bool // the line and column of each lone !
}

// Parse reads src, which is UTF-8, or UTF-16 with a byte order mark.
func Parse(src []byte) *Doc {
	d := &Doc{}
	d.Root.doc = d
	if len(src) > MaxSize {
		d.fail(1, 1, fmt.Sprintf("the file is larger than %d MiB", MaxSize>>20), "")
		return d
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), src)
	if err != nil {
		d.fail(1, 1, err.Error(), "save the file as UTF-8")
		return d
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	d.Text = strings.ReplaceAll(string(text), "\r", "\n")
	if !d.checkText() {
		return d
	}
	if root := d.compose(); root != nil && d.checkNodes(root) {
		d.Root.y = root
	}
	return d
}

func (d *Doc) fail(line, column int, message, fix string) {
	d.Errors = append(d.Errors, Problem{max(line, 1), max(column, 1), message, fix})
}

// checkText indexes the lines, and refuses characters that YAML forbids or
// that it takes for line breaks although an editor shows none.
func (d *Doc) checkText() bool {
	d.lines, d.bareTags = []int{0}, map[[2]int]bool{}
	column := 0
	for i, r := range d.Text {
		switch column++; {
		case r == '\n':
			d.lines, column = append(d.lines, i+1), 0
		case r == '!' && i+1 < len(d.Text) && d.Text[i+1] <= ' ':
			d.bareTags[[2]int{len(d.lines), column}] = true
		case r == 0, r == utf8.RuneError && !strings.HasPrefix(d.Text[i:], "\uFFFD"):
			d.fail(len(d.lines), column, "the file is not UTF-8 text", "save it as UTF-8")
			return false
		case r < ' ' && r != '\t', 0x7f <= r && r < 0xa0, r == '\u2028', r == '\u2029':
			d.fail(len(d.lines), column, fmt.Sprintf("invisible character %U", r), "delete it")
			return false
		}
	}
	return true
}

func (d *Doc) compose() *yaml.Node {
	loader, err := yaml.NewLoader(strings.NewReader(d.Text))
	var root *yaml.Node
	for err == nil {
		var doc yaml.Node
		if err = loader.Load(&doc); err != nil {
			break
		}
		y := &doc
		if y.Kind == yaml.DocumentNode {
			y = y.Content[0]
		}
		switch {
		case isNull(y):
		case root != nil:
			d.fail(y.Line, y.Column, "a second YAML document", "remove the --- line above it")
			return nil
		default:
			root = y
		}
	}
	switch {
	case !errors.Is(err, io.EOF):
		d.syntaxError(err)
		return nil
	case root == nil:
		d.fail(1, 1, "the file is empty", "start it with a line such as `name: my-policy`")
	}
	return root
}

func (d *Doc) syntaxError(err error) {
	var e *yaml.LoadError
	if !errors.As(err, &e) {
		d.fail(1, 1, err.Error(), "")
		return
	}
	message := "not valid YAML: " + e.Message
	if e.ContextMsg != "" && e.ContextMark.Line > 0 && e.ContextMark.Line != e.Mark.Line {
		message += fmt.Sprintf(" (%s from line %d)", e.ContextMsg, e.ContextMark.Line)
	}
	rest := d.Text[d.offset(e.Mark.Line, 1):]
	line, _, _ := strings.Cut(rest, "\n")
	fix := "check the indentation, and " + quoteFix
	switch {
	case strings.ContainsAny(line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))], "\t\u00a0"):
		fix = "indent with plain spaces"
	case strings.HasPrefix(line, "```"):
		fix = "remove the Markdown fence"
	case strings.Contains(d.Text, ":\u00a0"), strings.Contains(d.Text, "-\u00a0"):
		fix = "replace the no-break space after a : or - with a plain one"
	case strings.Contains(e.ContextMsg, "alias"), strings.Contains(e.Message, "unknown anchor"):
		fix = `put a value that starts with * in quotes, as in "*"`
	case strings.Contains(e.Message, "escape"):
		fix = "use single quotes, in which a backslash is only a backslash"
	case strings.Contains(e.ContextMsg, "quoted scalar"):
		fix = "close the quote"
	case strings.Contains(e.ContextMsg, "flow"):
		fix = "close the bracket, or put a value that holds any of , [ ] { } in single quotes"
	}
	d.fail(e.Mark.Line, e.Mark.Column, message, fix)
}

const quoteFix = `put a value that holds ": " or starts with punctuation in single quotes`

// checkNodes bounds the document as it is with aliases expanded, so that no
// later walk needs a limit, and refuses tags: `when: !args.dry_run` is a tag
// to YAML, which would drop the negation.
func (d *Doc) checkNodes(root *yaml.Node) bool {
	added := 0
	var walk func(y, alias *yaml.Node, depth int) bool
	walk = func(y, alias *yaml.Node, depth int) bool {
		if alias != nil {
			if added += nodeSize + len(y.Value); added > maxAdded {
				d.fail(alias.Line, alias.Column, fmt.Sprintf("aliases expand to more than %d MiB", maxAdded>>20), "use fewer aliases within aliases")
				return false
			}
		} else if y.Style&yaml.TaggedStyle != 0 && y.Tag != "!!str" {
			d.fail(y.Line, y.Column, tagMessage, tagFix)
		}
		if depth > maxDepth {
			d.fail(y.Line, y.Column, fmt.Sprintf("nested more than %d levels deep", maxDepth), "look for an alias that refers to itself")
			return false
		}
		if y.Kind == yaml.AliasNode {
			if alias == nil {
				alias = y
			}
			return walk(y.Alias, alias, depth+1)
		}
		for _, child := range y.Content {
			if !walk(child, alias, depth+1) {
				return false
			}
		}
		return true
	}
	return walk(root, nil, 0)
}

const (
	tagMessage = "YAML takes a leading ! for a tag"
	tagFix     = "put the whole value in single quotes"
)
