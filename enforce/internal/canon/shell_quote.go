package canon

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// decodeEscapes reads the inside of $'...', if it uses only what Go spells alike.
func decodeEscapes(text string) (string, bool) {
	var out []byte
	for text != "" {
		switch {
		case text[0] != '\\':
			out, text = append(out, text[0]), text[1:]
		case strings.HasPrefix(text, `\"`):
			out, text = append(out, '"'), text[2:]
		default:
			r, _, rest, err := strconv.UnquoteChar(text, '\'')
			if err != nil || r <= 1 || r >= 0x7f {
				return "", false
			}
			out, text = append(out, byte(r)), rest
		}
	}
	return string(out), true
}

// A wordBuilder collects a word's text up to the first part that is unknown.
type wordBuilder struct {
	first string // spares a copy if it is all
	rest  []byte
	shape shape
}

func (b *wordBuilder) String() string { return b.first + string(b.rest) }
func (b *wordBuilder) widen(s shape)  { b.shape = max(b.shape, s) }

func (b *wordBuilder) add(text string) {
	switch {
	case b.shape != literal:
	case b.first == "":
		b.first = text
	default:
		b.rest = append(b.rest, text...)
	}
}

func (b *wordBuilder) unquoted(text string, first, last bool) {
	start, closing := 0, strings.LastIndexByte(text, ']')
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && i+1 < len(text):
			b.add(text[start:i])
			i++
			start = i
		case c == '*' || c == '?' || c == '[' && (!last || closing > i):
			b.add(text[start:i])
			b.widen(globbed)
		case c == '~' && (i == 0 && first || i > 0 && (text[i-1] == '=' || text[i-1] == ':')):
			b.add(text[start:i])
			b.widen(single)
		}
	}
	b.add(text[start:])
}

var unescapeQuoted = strings.NewReplacer(`\$`, `$`, "\\`", "`", `\"`, `"`, `\\`, `\`)

func (b *wordBuilder) doubleQuoted(parts []syntax.WordPart) {
	for _, part := range parts {
		switch p := part.(type) {
		case *syntax.Lit:
			if strings.Contains(p.Value, `\`) {
				b.add(unescapeQuoted.Replace(p.Value))
			} else {
				b.add(p.Value)
			}
		case *syntax.ParamExp:
			if b.widen(single); severalWords(p) {
				b.widen(split)
			}
		default:
			b.widen(single)
		}
	}
}

// severalWords reports whether an expansion may give several words in spite of quotes, as "$@" does.
func severalWords(p *syntax.ParamExp) bool {
	if p.Length {
		return false
	}
	if index, ok := p.Index.(*syntax.Word); p.Excl || p.Param == nil || p.Param.Value == "@" || ok && index.Lit() == "@" {
		return true
	}
	if p.Exp == nil || p.Exp.Word == nil {
		return false
	}
	for _, part := range p.Exp.Word.Parts {
		var b wordBuilder
		if quoted, ok := part.(*syntax.DblQuoted); ok {
			b.doubleQuoted(quoted.Parts)
		} else {
			b.doubleQuoted([]syntax.WordPart{part})
		}
		if b.shape == split {
			return true
		}
	}
	return false
}
