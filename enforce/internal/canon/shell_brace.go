package canon

import (
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	// Lists and ranges of small numbers, not nested, in a word without quotes.
	plainBraces = regexp.MustCompile(`^(?:[\w./*?+@%=:,-]|\{(?:[\w./*+-]*(?:,[\w./*+-]*)+|(?:0|[1-9]\d{0,5})\.\.(?:0|[1-9]\d{0,5}))\})+$`)
	// No dollar sign that could be joined to something else.
	braceSafe = regexp.MustCompile(`^(?:[^$\x60]|\$[\w{(])*$`)
	// Between Z and a lie the backquote and the backslash.
	letterRange = regexp.MustCompile(`[A-Z]\.\.[a-z][.}]|[a-z]\.\.[A-Z][.}]`)
)

func hasBraces(node *syntax.Word) bool {
	open, list := false, false
	for _, part := range node.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			open = open || strings.Contains(lit.Value, "{")
			list = list || open && (strings.Contains(lit.Value, ",") || strings.Contains(lit.Value, ".."))
		}
	}
	return list
}

// braces appends what a word such as a.{c,h} expands to. Only bash's plain cases
// are known, and only short ones.
func (w *walker) braces(words []word, x word) []word {
	const maxSource, maxWords = 512, 256
	source := w.text(x.node)
	unknown := word{source: source, shape: split}
	if !w.dialect.expandsAsBash() || len(source) > maxSource || strings.Contains(source, "{}") {
		return append(words, unknown)
	}
	if strings.ContainsAny(source, "$`") && !braceSafe.MatchString(source) || letterRange.MatchString(source) {
		// The pieces are put together before anything else is expanded.
		w.opaque("braces may put together an expansion that cannot be seen: spell the words out")
	}
	node := &syntax.Word{Parts: x.node.Parts}
	if !plainBraces.MatchString(source) || !syntax.SplitBraces(node) {
		return append(words, unknown)
	}
	n := len(words)
	for node, err := range expand.BracesSeq(nil, node) {
		if err != nil || len(words)-n == maxWords || !w.spend(1) {
			return append(words[:n], unknown)
		}
		var text strings.Builder
		for _, part := range node.Parts {
			text.WriteString(part.(*syntax.Lit).Value)
		}
		if text.Len() > 0 {
			one := w.read(&syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: text.String()}}})
			one.source = source
			words = append(words, one)
		}
	}
	return words
}
