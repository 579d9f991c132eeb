package canon

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Marshal is json.Marshal without the escaping of HTML.
func Marshal(v any) ([]byte, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	text, err := appendJSON((*buffer)[:0], v)
	if err != nil {
		return nil, err
	}
	*buffer = text
	return bytes.Clone(text), nil
}

// appendJSON appends what [Marshal] returns. It spells maps, lists and the
// simplest values itself, byte for byte as encoding/json does by reflection at
// several times the cost, and leaves all else to that.
func appendJSON(b []byte, v any) ([]byte, error) { return appendValue(b, v, 0) }

func appendValue(b []byte, value any, depth int) ([]byte, error) {
	switch v := value.(type) {
	case string:
		return appendString(b, v), nil
	case int:
		return strconv.AppendInt(b, int64(v), 10), nil
	case int64:
		return strconv.AppendInt(b, v, 10), nil
	case []any:
		if v != nil && depth < maxJSONDepth { // deeper down, the encoder looks for a cycle
			return appendList(b, v, depth+1)
		}
	case map[string]any:
		if v != nil && depth < maxJSONDepth {
			return appendObject(b, v, depth+1)
		}
	}
	return appendEncoded(b, value)
}

func appendList(b []byte, items []any, depth int) (_ []byte, err error) {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendValue(b, item, depth); err != nil {
			return nil, err
		}
	}
	return append(b, ']'), nil
}

func appendObject(b []byte, members map[string]any, depth int) (_ []byte, err error) {
	keys := make([]string, 0, 16)
	for key := range members {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	b = append(b, '{')
	for i, key := range keys {
		if i > 0 {
			b = append(b, ',')
		}
		if b, err = appendValue(append(appendString(b, key), ':'), members[key], depth); err != nil {
			return nil, err
		}
	}
	return append(b, '}'), nil
}

// escaped holds the letter that follows a backslash for a byte, or 0.
var escaped = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendString(b []byte, text string) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	start := 0
	for i := plainEnd(text, 0); i < len(text); i = plainEnd(text, i) {
		r, size := utf8.DecodeRuneInString(text[i:])
		if i += size; size > 1 && r != '\u2028' && r != '\u2029' {
			continue
		}
		b, start = append(b, text[start:i-size]...), i
		if r < utf8.RuneSelf && escaped[r] != 0 {
			b = append(b, '\\', escaped[r])
		} else {
			b = append(b, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
	}
	return append(append(b, text[start:]...), '"')
}

// An encoder is encoding/json's, writing to the end of a slice.
type encoder struct {
	*json.Encoder
	out []byte
}

func (e *encoder) Write(p []byte) (int, error) {
	e.out = append(e.out, p...)
	return len(p), nil
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.Encoder = json.NewEncoder(e)
	e.SetEscapeHTML(false)
	return e
}}

func appendEncoded(b []byte, value any) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.out = b
	err := e.Encode(value)
	b, e.out = e.out, nil
	return bytes.TrimSuffix(b, []byte("\n")), err
}
