// Package legible turns agents' text into HTML in which nothing is hidden:
// a character that leaves no ink, or changes the direction of writing, is shown
// as its code point.
package legible

import (
	"fmt"
	"html/template"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// mostElements keeps a page quick. Past it, the same is shown as plain text.
	mostElements = 5000
	// stretch is how much of a long text a browser has to lay out at a time.
	stretch = 16 << 10
	// shortRunes is the length of a text in a list.
	shortRunes = 160
)

type writer struct {
	strings.Builder
	elements int
}

func (w *writer) html() template.HTML { return template.HTML(w.String()) }

// Text returns all of s.
func Text(s string) template.HTML {
	var w writer
	w.text(s)
	return w.html()
}

// Short returns the beginning of s.
func Short(s string) template.HTML {
	if start := fmt.Sprintf("%.*s", shortRunes, s); len(start) < len(s) {
		s = start + "…"
	}
	return Text(s)
}

func hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	}
	switch r {
	case 0x2800, 0xfffc, 0x1d159, 0x16fe4, 0x13441, 0x13442: // blanks that count as symbols or letters
		return true
	case utf8.RuneError: // stands for a broken character
		return true
	}
	return !unicode.IsPrint(r) || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// text isolates s, so that right-to-left letters cannot reorder its neighbours.
func (w *writer) text(s string) {
	long := len(s) > stretch
	for s != "" {
		end := len(s)
		if end > stretch {
			if end = strings.LastIndexByte(s[:stretch], '\n') + 1; end < stretch/2 {
				for end = stretch; end > stretch-utf8.UTFMax && !utf8.RuneStart(s[end]); {
					end--
				}
			}
		}
		if long {
			w.WriteString(`<bdi dir="ltr" class="stretch">`)
		} else {
			w.WriteString(`<bdi dir="ltr">`)
		}
		w.marked(s[:end])
		w.WriteString("</bdi>")
		s = s[end:]
	}
}

func (w *writer) marked(s string) {
	for {
		at := strings.IndexFunc(s, hidden)
		if at < 0 {
			w.WriteString(template.HTMLEscapeString(s))
			return
		}
		w.WriteString(template.HTMLEscapeString(s[:at]))
		r, size := utf8.DecodeRuneInString(s[at:])
		one, count := s[at:at+size], 0
		for s = s[at:]; strings.HasPrefix(s, one); s = s[size:] {
			count++
		}
		name := fmt.Sprintf("U+%04X", r)
		if count > 1 {
			name += fmt.Sprint("×", count)
		}
		if w.elements++; w.elements <= mostElements {
			w.WriteString("<mark>" + name + "</mark>")
		} else {
			w.WriteString("⟦" + name + "⟧")
		}
	}
}
