package canon

import (
	"cmp"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var leadingTabs = regexp.MustCompile(`(?m)^\t+`)

var delimiter = regexp.MustCompile(`^(?:\\?([\w.!%+:=@^/,-]+)|'([^'\\\n]+)'|"([^"\\\n$\x60]+)")$`)

// hereDocument walks a here-document's substitutions, and returns its text.
func (w *walker) hereDocument(r *syntax.Redirect, in *state) *word {
	spelled := w.text(r.Word)
	end, quoted := spelled, true
	if syntax.ValidName(spelled) {
		quoted = false
	} else if p, ok := r.Word.Parts[0].(*syntax.SglQuoted); ok && len(spelled) == len(p.Value)+2 && syntax.ValidName(p.Value) {
		end = p.Value
	} else if m := delimiter.FindStringSubmatch(spelled); m != nil {
		end = cmp.Or(m[1], m[2], m[3])
		quoted = end != spelled
	} else {
		w.misread("the word that ends this here-document")
	}
	if w.reprinted {
		w.misread("a here-document among several commands inside $(...)")
	}
	if r.Hdoc == nil {
		return &word{}
	}
	body, ok := w.hereBody(r, end, quoted)
	if !ok {
		w.misread("the end of this here-document")
	}
	w.spendOn(body)
	if r.Op == syntax.DashHdoc {
		body = leadingTabs.ReplaceAllLiteralString(body, "")
	}
	text := &word{text: strings.ReplaceAll(body, carriageReturn, "\r")}
	if !quoted && strings.ContainsAny(body, "$`\\") {
		text.shape = single
		w.inText++
		w.substitutions(r.Hdoc.Parts, true, in)
		w.inText--
	}
	return text
}

// hereBody finds a here-document as a shell does, line by line before it looks
// inside, and reports whether the parser found the same end.
func (w *walker) hereBody(r *syntax.Redirect, end string, quoted bool) (body string, ok bool) {
	start := min(int(r.Hdoc.Pos().Offset()), len(w.source))
	start = strings.LastIndexByte(w.source[:start], '\n') + 1
	for strings.HasSuffix(w.source[:start], "\\\n") && !quoted { // the parser skips leading continuations
		start = strings.LastIndexByte(w.source[:start-1], '\n') + 1
	}
	at, lineStart := start, start
	for piece := range strings.Lines(w.source[start:]) {
		at += len(piece)
		piece = strings.TrimSuffix(piece, "\n")
		if !quoted && (len(piece)-len(strings.TrimRight(piece, `\`)))%2 == 1 {
			continue
		}
		whole := strings.TrimSuffix(w.source[lineStart:at], "\n")
		line := strings.ReplaceAll(whole, "\\\n", "")
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		if line == end {
			parsed := int(r.Hdoc.End().Offset())
			return w.source[start:lineStart], len(whole) == len(piece) && parsed >= lineStart && parsed <= at
		}
		if w.substituted && strings.HasPrefix(line, end) && strings.Contains(line, ")") {
			break
		}
		lineStart = at
	}
	return "", false
}
