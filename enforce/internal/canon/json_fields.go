package canon

import (
	"bytes"
	"encoding/json"
	"errors"
	"iter"
	"unicode/utf8"
)

// Fields splits a JSON object into its members, each spelled as it was. It
// refuses a repeated key of the object itself, and leaves those within its
// members to [Parse]. The members share memory with data.
func Fields(data []byte) (map[string]json.RawMessage, error) {
	if err := ValidObject(data); err != nil {
		return nil, err
	}
	fields := map[string]json.RawMessage{}
	for quoted, value := range Members(data) {
		at := cap(data) - cap(quoted)
		key, ok := Unquote(quoted)
		if !ok {
			return nil, &jsonError{"a string is not UTF-8", at}
		}
		if _, repeated := fields[string(key)]; repeated {
			return nil, &jsonError{"a key is repeated", at}
		}
		fields[string(key)] = value
	}
	return fields, nil
}

// ValidObject says why data is not one JSON object.
func ValidObject(data []byte) error {
	if !json.Valid(data) {
		// The parser's message gives the place, and quotes nothing.
		if _, err := ParseString(string(data)); err != nil {
			return err
		}
	} else if bytes.TrimSpace(data)[0] == '{' {
		return nil
	}
	return errors.New("it is not a JSON object")
}

// Members yields the quoted keys and the values of an object that is known to be valid.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		var key []byte
		for i, depth, start := 0, 0, 0; i < len(object); i++ {
			switch c := object[i]; {
			case c == '"':
				opening := i
				for i++; object[i] != '"'; i++ {
					if object[i] == '\\' {
						i++
					}
				}
				if key == nil {
					key = object[opening : i+1]
				}
			case c == '{' || c == '[':
				depth++
			case depth == 1 && c == ':':
				start = i + 1
			case depth == 1 && (c == ',' || c == '}'):
				if key == nil || !yield(key, bytes.TrimSpace(object[start:i])) || c == '}' {
					return
				}
				key = nil
			case c == '}' || c == ']':
				depth--
			}
		}
	}
}

// Unquote decodes a JSON string that is known to be valid, unless it is not UTF-8.
// The text may share memory with it.
func Unquote(quoted []byte) (text []byte, ok bool) {
	if text = quoted[1 : len(quoted)-1]; bytes.IndexByte(text, '\\') < 0 {
		return text, utf8.Valid(text)
	}
	p := parser{text: string(quoted)}
	text = []byte(p.string())
	return text, p.err == nil
}
