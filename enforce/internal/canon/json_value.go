package canon

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unsafe"
)

// Result returns what a tool returned as a canonical value: parsed if it is
// JSON text, and otherwise a string.
func Result(result []byte) any { return resultOf(string(result)) }

// Glance is [Result] without the copy, for a reader that keeps no part of the value.
func Glance(result []byte) any { return resultOf(unsafe.String(unsafe.SliceData(result), len(result))) }

func resultOf(text string) any {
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
	if depth > maxJSONDepth {
		return nil, fmt.Errorf("nesting is deeper than %d levels", maxJSONDepth)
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
