package canon

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/verdict"
)

// A word is a shell word, as far as it is known without running anything.
type word struct {
	text   string // all of it if known, else how it begins
	source string // if not known
	node   *syntax.Word
	shape  shape
}

// A shape says how much of a word is unknown, from least to most.
type shape uint8

const (
	literal shape = iota
	single        // one word
	globbed       // any number of words, which all begin with text
	split         // any number of any words
)

var anything = word{shape: split}

func (x *word) known() bool         { return x.shape == literal }
func (x *word) is(text string) bool { return x.shape == literal && x.text == text }

// mayBe reports whether the word, or one that it expands to, could be text.
func (x *word) mayBe(text string) bool {
	if x.known() || x.shape == split {
		return x.shape == split || x.text == text
	}
	if x.node != nil {
		if last, ok := x.node.Parts[len(x.node.Parts)-1].(*syntax.Lit); ok && !strings.ContainsAny(last.Value, `~]\`) &&
			!strings.HasSuffix(text, last.Value[strings.LastIndexAny(last.Value, "*?")+1:]) {
			return false
		}
	}
	return strings.HasPrefix(text, x.text)
}

// mayBeOption reports whether the word could begin with a dash.
func (x *word) mayBeOption() bool {
	return strings.HasPrefix(x.text, "-") || x.text == "" && !x.known()
}

func (x *word) value() any {
	if x.known() {
		return x.text
	}
	return verdict.Unknown{Text: x.source}
}

// words expands the words of a command, and walks the substitutions in them.
func (w *walker) words(nodes []*syntax.Word, in *state) []word {
	words := make([]word, 0, len(nodes))
	w.spend(len(nodes) / 4)
	for _, node := range nodes {
		if lit, ok := node.Parts[0].(*syntax.Lit); ok && len(node.Parts) == 1 && ordinary(lit.Value) {
			w.spendOn(lit.Value)
			words = append(words, word{text: lit.Value})
		} else if x := w.word(node, in); hasBraces(node) {
			words = w.braces(words, x)
		} else {
			words = append(words, x)
		}
	}
	return words
}

// special holds the bytes that may not stand for themselves outside quotes.
var special = func() (t [256]bool) {
	for _, c := range []byte("\\*?[{~$`=" + carriageReturn) {
		t[c] = true
	}
	return t
}()

func ordinary(text string) bool {
	for i := range len(text) {
		if special[text[i]] && (text[i] != '=' || i == 0) {
			return false
		}
	}
	return true
}

// word reads one word and walks the substitutions in it. Braces stay as they are.
func (w *walker) word(node *syntax.Word, in *state) word {
	if node == nil {
		return word{}
	}
	w.substitutions(node.Parts, false, in)
	x := w.read(node)
	if !x.known() {
		x.source = w.text(node)
	}
	return x
}

func (w *walker) read(node *syntax.Word) word {
	x := word{node: node}
	var b wordBuilder
	for i, part := range node.Parts {
		switch p := part.(type) {
		case *syntax.Lit:
			b.unquoted(p.Value, i == 0, i == len(node.Parts)-1)
			if w.dialect == foreign && (i == 0 && len(p.Value) > 1 && p.Value[0] == '=' || strings.Contains(p.Value, "$")) {
				w.bashOnly()
			}
		case *syntax.SglQuoted:
			w.readSingleQuoted(&b, p)
		case *syntax.DblQuoted:
			if p.Dollar { // translated
				b.widen(single)
			}
			b.doubleQuoted(p.Parts)
		case *syntax.ProcSubst:
			b.add("/dev/fd/")
			b.widen(single)
		case *syntax.ExtGlob:
			b.widen(globbed)
		default:
			b.widen(split)
		}
	}
	x.text, x.shape = strings.ReplaceAll(b.String(), carriageReturn, "\r"), b.shape
	return x
}

func (w *walker) readSingleQuoted(b *wordBuilder, p *syntax.SglQuoted) {
	if !p.Dollar {
		b.add(p.Value)
		return
	}
	if strings.Contains(p.Value, `\'`) {
		w.bashOnly()
	}
	if text, ok := decodeEscapes(p.Value); ok && w.dialect.expandsAsBash() {
		b.add(text)
	} else {
		b.widen(single)
	}
}
