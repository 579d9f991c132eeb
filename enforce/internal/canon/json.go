package canon

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits on one JSON text.
const (
	MaxJSONSize  = 16 << 20
	maxJSONDepth = 200
	maxNumberLen = 400
	// An object of seven bytes takes fifty times that in memory, so size alone bounds too little.
	maxContainers = 1_000_000
	maxItems      = 10_000_000 // past the first few of each list; more than MaxJSONSize can hold
)

var errManyValues = errors.New("there are more than 1,000,000 objects and lists, or 10,000,000 items")

// A jsonError is worded only on demand: [Result] meets one in every plain text.
type jsonError struct {
	cause  string
	offset int
}

func (e *jsonError) Error() string { return fmt.Sprintf("%s at byte %d", e.cause, e.offset) }

// Parse reads one JSON text as a canonical value. Unlike encoding/json it keeps
// whole numbers exact, and refuses repeated keys and invalid UTF-8, on which
// decoders disagree. The value does not share memory with data.
func Parse(data []byte) (any, error) {
	if len(data) > MaxJSONSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxJSONSize>>20)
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
	err  error

	containers, items int
}

func (p *parser) fail(cause string) {
	if p.err == nil {
		p.err = &jsonError{cause, p.at}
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
	case c == '{' || c == '[':
		return p.container(c, depth+1)
	case p.word("true"):
		return true
	case p.word("false"):
		return false
	case !p.word("null"):
		p.expected("a value")
	}
	return nil
}

func (p *parser) container(bracket byte, depth int) any {
	switch p.containers++; {
	case depth > maxJSONDepth:
		p.fail(fmt.Sprintf("nesting is deeper than %d levels", maxJSONDepth))
	case p.containers > maxContainers:
		p.err, p.at = errManyValues, len(p.text)
	case bracket == '{':
		return p.object(depth)
	default:
		return p.array(depth)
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
	var short [8]any // most lists are: allocate each once, at its size
	n, more := 0, true
	for ; more && n < len(short); more = p.take(',') {
		short[n] = p.value(depth)
		n++
	}
	items := append(make([]any, 0, n), short[:n]...)
	for ; more; more = p.take(',') {
		if p.items++; p.items > maxItems {
			p.err, p.at = errManyValues, len(p.text)
			return nil
		}
		if len(items) == cap(items) { // append would grow a long list by quarters
			items = slices.Grow(items, len(items))
		}
		items = append(items, p.value(depth))
	}
	if !p.take(']') {
		p.expected("a comma or ]")
	}
	return slices.Clip(items)
}
