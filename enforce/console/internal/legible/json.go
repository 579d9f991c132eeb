package legible

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// deepest is how many levels are laid out as lists. More would not fit a phone.
const deepest = 4

// JSON returns the whole of a JSON text, with its strings decoded and its keys in
// their order. What is too deep or has too many parts for a list stays JSON.
func JSON(raw []byte) template.HTML {
	var w writer
	if json.Valid(raw) {
		w.value(bytes.TrimSpace(raw), 0)
	} else {
		w.leaf("raw", string(raw))
	}
	return w.html()
}

// Excerpt returns the beginning of a JSON text, which may be cut short, on one line.
func Excerpt[T string | json.RawMessage](raw T) template.HTML {
	const longestEscape = len(`\ud83d\ude00`)
	return Short(decoded(string(raw[:min(len(raw), (shortRunes+1)*longestEscape)])))
}

func (w *writer) leaf(class, s string) {
	w.WriteString(`<span class="` + class + `">`)
	w.text(s)
	w.WriteString("</span>")
}

func (w *writer) value(raw []byte, depth int) {
	if raw[0] == '"' {
		var s string
		_ = json.Unmarshal(raw, &s) // it is valid
		w.leaf("string", s)
		return
	}
	var members []member
	if (raw[0] == '{' || raw[0] == '[') && depth < deepest {
		members = split(raw, mostElements-w.elements)
	}
	if len(members) == 0 {
		w.leaf("raw", decoded(string(raw)))
		return
	}
	w.elements += len(members)
	w.WriteString(map[byte]string{'{': `<dl class="object">`, '[': `<dl class="array">`}[raw[0]])
	for _, m := range members {
		w.WriteString("<dt>")
		w.text(m.name)
		w.WriteString("</dt><dd>")
		w.value(m.value, depth+1)
		w.WriteString("</dd>")
	}
	w.WriteString("</dl>")
}

type member struct {
	name  string
	value json.RawMessage
}

// split returns the members of a valid object or array, or none if it has more than most.
func split(raw []byte, most int) (members []member) {
	in := json.NewDecoder(bytes.NewReader(raw))
	_, _ = in.Token()
	for in.More() {
		m := member{name: strconv.Itoa(len(members))}
		if raw[0] == '{' {
			key, _ := in.Token()
			m.name, _ = key.(string)
		}
		if len(members) >= most || in.Decode(&m.value) != nil {
			return nil
		}
		members = append(members, m)
	}
	return members
}

// decoded respells JSON text to mean the same and be read: without the white
// space between its tokens, and with characters in place of \u escapes.
func decoded(s string) string {
	var out strings.Builder
	for quoted := false; s != ""; {
		c, size := s[0], 1
		switch {
		case c == '\\':
			var r rune
			if r, size = escape(s); r >= ' ' && r != '"' && r != '\\' {
				out.WriteRune(r)
			} else {
				out.WriteString(s[:size])
			}
		case quoted || c > ' ':
			out.WriteByte(c)
			if quoted = quoted != (c == '"'); !quoted && (c == ',' || c == ':') {
				out.WriteByte(' ')
			}
		}
		s = s[size:]
	}
	return out.String()
}

// escape measures the escape that s starts with, and decodes it if it is a code point.
func escape(s string) (r rune, size int) {
	const one = len(`\u0000`)
	unit := func(s string) rune {
		if len(s) < one || !strings.HasPrefix(s, `\u`) {
			return -1
		}
		n, err := strconv.ParseUint(s[2:one], 16, 16)
		if err != nil {
			return -1
		}
		return rune(n)
	}
	if r = unit(s); r < 0 {
		return -1, min(2, len(s))
	}
	if !utf16.IsSurrogate(r) {
		return r, one
	}
	if r = utf16.DecodeRune(r, unit(s[one:])); r == utf8.RuneError {
		return -1, one
	}
	return r, 2 * one
}
