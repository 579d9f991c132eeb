package canon

import (
	"encoding/json"
	"errors"
	"strings"
)

// Fields splits a JSON object into its members, each spelled as it was. It
// refuses a repeated key of the object itself, and leaves those within its
// members to [Parse]. The members share memory with data.
func Fields(data []byte) (map[string]json.RawMessage, error) {
	p := parser{text: string(data)}
	if !json.Valid(data) {
		// The parser's message gives the place, and quotes nothing.
		if _, err := ParseString(p.text); err != nil {
			return nil, err
		}
	}
	if !p.take('{') {
		return nil, errors.New("it is not a JSON object")
	}
	fields := map[string]json.RawMessage{}
	for p.skipSpace() == '"' {
		start := p.at
		key := p.string()
		if _, repeated := fields[key]; repeated {
			p.at = start
			p.fail("a key is repeated")
		}
		p.take(':')
		p.skipSpace()
		start = p.at
		p.skipValue()
		fields[key] = data[start : start+len(strings.TrimSpace(p.text[start:p.at]))]
		p.take(',')
	}
	if p.err != nil {
		return nil, p.err
	}
	return fields, nil
}

// skipValue moves to the comma or brace after a value that is known to be valid.
func (p *parser) skipValue() {
	for depth := 0; p.at < len(p.text); p.at++ {
		switch c := p.text[p.at]; {
		case c == '"':
			p.at = closingQuote(p.text, p.at+1)
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}'):
			return
		case c == '}' || c == ']':
			depth--
		}
	}
}
