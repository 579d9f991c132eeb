package canon

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"sync"
)

// Marshal is json.Marshal without the escaping of HTML.
func Marshal(v any) ([]byte, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.Reset()
	if err := w.value(v, 0); err != nil {
		return nil, err
	}
	return bytes.Clone(w.Bytes()), nil
}

// A writer spells maps, lists and the simplest values itself, byte for byte as
// encoding/json does by reflection, and leaves all else to that.
type writer struct {
	bytes.Buffer
	encoder *json.Encoder
}

var writers = sync.Pool{New: func() any {
	w := new(writer)
	w.encoder = json.NewEncoder(w)
	w.encoder.SetEscapeHTML(false)
	return w
}}

func (w *writer) value(value any, depth int) error {
	switch v := value.(type) {
	case string:
		if w.plainString(v) {
			return nil
		}
	case int:
		w.Write(strconv.AppendInt(w.AvailableBuffer(), int64(v), 10))
		return nil
	case int64:
		w.Write(strconv.AppendInt(w.AvailableBuffer(), v, 10))
		return nil
	case []any:
		if v != nil && depth < MaxJSONDepth { // deeper down, the encoder looks for a cycle
			return w.array(v, depth+1)
		}
	case map[string]any:
		if v != nil && depth < MaxJSONDepth {
			return w.object(v, depth+1)
		}
	}
	return w.encode(value)
}

func (w *writer) encode(value any) error {
	err := w.encoder.Encode(value)
	if err == nil {
		w.Truncate(w.Len() - len("\n"))
	}
	return err
}

// plainString writes text if it needs no escape, and reports whether it did.
func (w *writer) plainString(text string) bool {
	for i := range len(text) {
		if !plain[text[i]] {
			return false
		}
	}
	w.WriteByte('"')
	w.WriteString(text)
	w.WriteByte('"')
	return true
}

func (w *writer) array(items []any, depth int) error {
	w.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			w.WriteByte(',')
		}
		if err := w.value(item, depth); err != nil {
			return err
		}
	}
	return w.WriteByte(']')
}

func (w *writer) object(members map[string]any, depth int) error {
	keys := make([]string, 0, 16)
	for key := range members {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	w.WriteByte('{')
	for i, key := range keys {
		if i > 0 {
			w.WriteByte(',')
		}
		if !w.plainString(key) {
			_ = w.encode(key) // a string always has a JSON form
		}
		w.WriteByte(':')
		if err := w.value(members[key], depth); err != nil {
			return err
		}
	}
	return w.WriteByte('}')
}
