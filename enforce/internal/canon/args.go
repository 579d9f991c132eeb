package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unsafe"
)

// Parsed is arguments that an adapter has made in both forms, for [Args] to pass on.
type Parsed struct {
	JSON   json.RawMessage
	Values map[string]any
	Err    error // why they are refused
}

// Args returns a private copy of a call's arguments as JSON, and what that JSON
// means. A string or byte slice is JSON text, and anything else is marshalled.
// Nothing at all, and null, mean no arguments. The JSON is returned even if it
// is refused, so that it can be recorded, unless it is too large.
func Args(args any) (json.RawMessage, map[string]any, error) {
	var raw []byte
	switch v := args.(type) {
	case *Parsed:
		return v.JSON, v.Values, v.Err
	case json.RawMessage:
		raw = v
	case []byte:
		raw = v
	case string:
		return argsOf(v)
	default:
		buffer := buffers.Get().(*[]byte)
		defer buffers.Put(buffer)
		var err error
		if raw, err = appendJSON((*buffer)[:0], v); err != nil {
			return nil, nil, fmt.Errorf("a %T cannot be written as JSON", v)
		}
		*buffer = raw
	}
	return argsOf(raw)
}

func argsOf[Text string | []byte](given Text) (json.RawMessage, map[string]any, error) {
	n := len(given)
	if n > MaxJSONSize {
		return nil, nil, fmt.Errorf("they are larger than the limit of %d MiB", MaxJSONSize>>20)
	}
	// One allocation holds two copies. The tool may write to the first, and cannot
	// reach the second, in which the values' strings lie.
	both := append(append(make([]byte, 0, 2*n), given...), given...)
	raw, text := both[:n:n], unsafe.String(unsafe.SliceData(both[n:]), n)
	value, err := ParseString(text)
	switch object, ok := value.(map[string]any); {
	case ok:
		return raw, object, nil
	case strings.TrimSpace(text) == "" || value == nil && err == nil:
		return json.RawMessage("{}"), map[string]any{}, nil
	case err == nil:
		err = errors.New("they are not a JSON object")
	}
	return raw, nil, err
}

// With returns args with the keys of set replaced.
func With(args, set map[string]any) map[string]any {
	merged := make(map[string]any, len(args)+len(set))
	maps.Copy(merged, args)
	maps.Copy(merged, set)
	return merged
}

// Rename returns a tool's arguments under the names that its built-in has for them.
func Rename(args map[string]any, from map[string]string) map[string]any {
	if len(from) == 0 {
		return args
	}
	out := maps.Clone(args)
	for name, own := range from {
		delete(out, name)
		delete(out, own)
	}
	for name, own := range from {
		if value, given := args[own]; given {
			out[name] = value
		}
	}
	return out
}
