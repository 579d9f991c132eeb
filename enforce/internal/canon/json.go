package canon

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Limits on one JSON text.
const (
	MaxJSONSize  = 16 << 20
	MaxJSONDepth = 200
	maxNumberLen = 400
)

// A JSONError says why a text is not JSON with exactly one reading.
type JSONError struct {
	Cause  string
	Offset int
}

func (e *JSONError) Error() string { return fmt.Sprintf("%s at byte %d", e.Cause, e.Offset) }

// Parse reads one JSON text as a canonical value. Unlike encoding/json it keeps
// whole numbers exact, and refuses repeated keys and invalid UTF-8, on which
// decoders disagree. The value does not share memory with data.
func Parse(data []byte) (any, error) {
	if len(data) > MaxJSONSize {
		return nil, &JSONError{fmt.Sprintf("the limit of %d MiB is passed", MaxJSONSize>>20), MaxJSONSize}
	}
	return ParseString(string(data))
}

// ParseString is [Parse] without the limit on size. Strings in the value share
// memory with text.
func ParseString(text string) (any, error) {
	p := parser{text: text}
	v := p.value(0)
	if p.skipSpace(); p.at < len(text) {
		p.fail("text follows the JSON value")
	}
	if p.err != nil {
		return nil, p.err
	}
	return v, nil
}

// A parser keeps its first error and then stands at the end of the text, so
// that every loop ends without checks of its own.
type parser struct {
	text string
	at   int
	err  *JSONError
}

func (p *parser) fail(cause string) {
	if p.err == nil {
		p.err = &JSONError{cause, p.at}
	}
	p.at = len(p.text)
}

func (p *parser) expected(what string) {
	if p.at >= len(p.text) {
		p.fail("the JSON ends too early")
	}
	p.fail("invalid JSON: expected " + what)
}

// skipSpace returns the next byte that is not white space, or 0 at the end.
func (p *parser) skipSpace() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.skipSpace() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) word(w string) bool {
	if !strings.HasPrefix(p.text[p.at:], w) {
		return false
	}
	p.at += len(w)
	return true
}

func (p *parser) value(depth int) any {
	switch c := p.skipSpace(); {
	case c == '"':
		return p.string()
	case c == '-' || '0' <= c && c <= '9':
		return p.number()
	case depth == MaxJSONDepth && (c == '{' || c == '['):
		p.fail(fmt.Sprintf("nesting is deeper than %d levels", MaxJSONDepth))
	case c == '{':
		return p.object(depth + 1)
	case c == '[':
		return p.array(depth + 1)
	case p.word("true"):
		return true
	case p.word("false"):
		return false
	case !p.word("null"):
		p.expected("a value")
	}
	return nil
}

func (p *parser) object(depth int) map[string]any {
	p.at++
	object := map[string]any{}
	if p.take('}') {
		return object
	}
	for more := true; more; more = p.take(',') {
		if p.skipSpace() != '"' {
			p.expected("a key in double quotes")
			return nil
		}
		start, size := p.at, len(object)
		key := p.string()
		if !p.take(':') {
			p.expected("a colon")
		}
		if object[key] = p.value(depth); len(object) == size && p.err == nil {
			p.at = start
			p.fail("a key is repeated")
		}
	}
	if !p.take('}') {
		p.expected("a comma or }")
	}
	return object
}

func (p *parser) array(depth int) []any {
	p.at++
	if p.take(']') {
		return []any{}
	}
	var first [8]any // most lists are short: allocate each once, at its size
	items := first[:0]
	for more := true; more; more = p.take(',') {
		items = append(items, p.value(depth))
	}
	if !p.take(']') {
		p.expected("a comma or ]")
	}
	return append(make([]any, 0, len(items)), items...)
}

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (t [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

func (p *parser) string() string {
	var decoded strings.Builder // used from the first escape on
	text, start := p.text, p.at+1
	for i := start; ; {
		for i < len(text) && plain[text[i]] {
			i++
		}
		p.at = i
		switch {
		case i == len(text) || text[i] < ' ':
			p.expected("a closing quote, or an escape for a control character")
			return ""
		case text[i] == '"':
			p.at++
			if decoded.Len() == 0 {
				return text[start:i]
			}
			decoded.WriteString(text[start:i])
			return decoded.String()
		case text[i] == '\\':
			decoded.WriteString(text[start:i])
			decoded.WriteRune(p.escape())
			start, i = p.at, p.at
		default:
			_, size := utf8.DecodeRuneInString(text[i:])
			if size == 1 {
				p.fail("a string is not UTF-8")
				return ""
			}
			i += size
		}
	}
}

func (p *parser) escape() rune {
	if r, ok := p.codeUnit(); ok {
		if !utf16.IsSurrogate(r) {
			return r
		}
		// Half a pair reads as U+FFFD, as it does in encoding/json.
		next := p.at
		low, _ := p.codeUnit()
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			p.at = next
		}
		return r
	}
	if p.at++; p.at < len(p.text) {
		if i := strings.IndexByte(`"\/bfnrt`, p.text[p.at]); i >= 0 {
			p.at++
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	p.expected("an escape sequence")
	return 0
}

// codeUnit reads \uXXXX, if that is next.
func (p *parser) codeUnit() (rune, bool) {
	rest := p.text[p.at:]
	if len(rest) < 6 || rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(rest[2:6], 16, 16)
	if err != nil {
		return 0, false
	}
	p.at += 6
	return rune(n), true
}

func (p *parser) digits() {
	start := p.at
	for p.at < len(p.text) && p.text[p.at]-'0' <= 9 {
		p.at++
	}
	if p.at == start {
		p.expected("a digit")
	}
}

func (p *parser) number() any {
	start := p.at
	p.word("-")
	if !p.word("0") {
		p.digits()
	}
	whole := p.at
	if p.word(".") {
		p.digits()
	}
	if p.word("e") || p.word("E") {
		_ = p.word("+") || p.word("-")
		p.digits()
	}
	text := p.text[start:p.at]
	if p.err != nil || len(text) > maxNumberLen {
		p.at = start
		p.fail(fmt.Sprintf("a number is longer than %d characters", maxNumberLen))
		return nil
	}
	if p.at == whole {
		if n, ok := integer(text); ok {
			return n
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.at = start
		p.fail("a number is too large")
	}
	// 9007199254740993.0 is a whole number too, and no double holds it.
	if size := max(f, -f); size >= 1<<53 && size <= 1<<64 {
		exact, _ := new(big.Rat).SetString(text)
		if _, same := exact.Float64(); !same && exact.IsInt() {
			if n, ok := integer(exact.Num().String()); ok {
				return n
			}
		}
	}
	return f
}

func integer(text string) (any, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil
}
