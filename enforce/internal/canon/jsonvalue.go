package canon

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/verdict"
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
	shared := true
	switch v := args.(type) {
	case *Parsed:
		return v.JSON, v.Values, v.Err
	case json.RawMessage:
		raw = v
	case []byte:
		raw = v
	case string:
		raw, shared = []byte(v), false
	default:
		var err error
		if raw, err = Marshal(v); err != nil {
			return nil, nil, fmt.Errorf("a %T cannot be written as JSON", v)
		}
		shared = false
	}
	if len(raw) > MaxJSONSize {
		return nil, nil, fmt.Errorf("they are larger than the limit of %d MiB", MaxJSONSize>>20)
	}
	if text := bytes.TrimSpace(raw); len(text) == 0 || string(text) == "null" {
		return json.RawMessage("{}"), map[string]any{}, nil
	}
	if shared {
		raw = bytes.Clone(raw)
	}
	value, err := Parse(raw)
	object, ok := value.(map[string]any)
	if err == nil && !ok {
		err = errors.New("they are not a JSON object")
	}
	return raw, object, err
}

// Result returns what a tool returned as a canonical value: parsed if it is
// JSON text, and otherwise a string.
func Result(result []byte) any {
	text := string(result)
	if v, err := ParseString(text); err == nil {
		return v
	}
	return text
}

// Exact returns a host's Go value as JSON, and as the canonical value that the
// JSON parses to. Unlike [Marshal] it writes a float in a map or list with a
// point, so that 2.0 is still a double when it is read again.
func Exact(v any) (json.RawMessage, any, error) {
	marked, err := markFloats(reflect.ValueOf(v), 0)
	if err != nil {
		return nil, nil, err
	}
	raw, err := Marshal(marked)
	if err != nil {
		return nil, nil, err
	}
	value, err := Parse(raw)
	return raw, value, err
}

func markFloats(v reflect.Value, depth int) (_ any, err error) {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() {
		return nil, nil
	}
	if depth > MaxJSONDepth {
		return nil, fmt.Errorf("nesting is deeper than %d levels", MaxJSONDepth)
	}
	switch v.Interface().(type) {
	case json.Marshaler, encoding.TextMarshaler, []byte:
		return v.Interface(), nil
	}
	switch {
	case v.CanFloat() && v.Float() == math.Trunc(v.Float()) && !math.IsInf(v.Float(), 0):
		return json.Number(strconv.FormatFloat(v.Float(), 'f', 1, 64)), nil
	case v.Kind() == reflect.Slice:
		list := make([]any, v.Len())
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = markFloats(v.Index(i), depth+1)
		}
		return list, err
	case v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		object := make(map[string]any, v.Len())
		for entry := v.MapRange(); err == nil && entry.Next(); {
			object[entry.Key().String()], err = markFloats(entry.Value(), depth+1)
		}
		return object, err
	}
	return v.Interface(), nil
}

// With returns args with the keys of set replaced.
func With(args, set map[string]any) map[string]any {
	merged := make(map[string]any, len(args)+len(set))
	maps.Copy(merged, args)
	maps.Copy(merged, set)
	return merged
}

// Hash identifies a call whatever the order of its keys or the spelling of its
// strings and numbers. It is the same in every process, and is no secret.
func Hash(tool string, args map[string]any) uint64 {
	return mix(xxhash.Sum64String(tool), hash(args))
}

func hash(value any) uint64 {
	switch v := value.(type) {
	case string:
		return xxhash.Sum64String(v)
	case verdict.Unknown:
		return mix(1, xxhash.Sum64String(v.Text))
	case int64:
		return mix(2, uint64(v))
	case uint64:
		return mix(3, v)
	case float64:
		if n := int64(v); float64(n) == v {
			return hash(n)
		}
		return mix(4, math.Float64bits(v))
	case bool:
		if v {
			return 5
		}
		return 6
	case []any:
		sum := uint64(7)
		for _, item := range v {
			sum = mix(sum, hash(item))
		}
		return sum
	case map[string]any:
		sum := uint64(8)
		for key, item := range v {
			sum += mix(xxhash.Sum64String(key), hash(item))
		}
		return sum
	}
	return 0
}

// mix joins two hashes so that their order matters.
func mix(a, b uint64) uint64 {
	x := (a*0x9e3779b97f4a7c15 ^ b) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>32) * 0x94d049bb133111eb
	return x ^ x>>29
}

// NeedsExact reports whether a value holds a whole number that a float64 would round.
func NeedsExact(value any) bool {
	switch v := value.(type) {
	case int64:
		return v > 1<<53 || v < -1<<53
	case uint64:
		return true
	case []any:
		return slices.ContainsFunc(v, NeedsExact)
	case map[string]any:
		for _, item := range v {
			if NeedsExact(item) {
				return true
			}
		}
	}
	return false
}
