package expr

import (
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/stilegate/stilegate/verdict"
)

// ofGo reads a Go value from an action.
func ofGo(v any) value {
	switch v := v.(type) {
	case string:
		return ofString(v)
	case int64:
		return ofInt(v)
	case float64:
		return ofDouble(v)
	case int:
		return ofInt(int64(v))
	case bool:
		return ofBool(v)
	case map[string]any:
		return ofMap(v)
	case []any:
		return ofSlice(v)
	}
	return ofRarerGo(v)
}

func ofRarerGo(v any) value {
	switch v := v.(type) {
	case nil:
		return value{k: kNull}
	case verdict.Unknown:
		return fail(unknown)
	case json.Number:
		return ofNumber(string(v))
	case time.Time:
		return ofTime(v)
	case time.Duration:
		return ofDuration(v)
	case []string:
		return ofSlice(v)
	case []int:
		return ofSlice(v)
	case []int64:
		return ofSlice(v)
	case []float64:
		return ofSlice(v)
	case []map[string]any:
		return ofSlice(v)
	case map[string]string:
		return ofMap(v)
	case map[string]int:
		return ofMap(v)
	case map[string]int64:
		return ofMap(v)
	case map[string]float64:
		return ofMap(v)
	case map[string]bool:
		return ofMap(v)
	case map[string][]string:
		return ofMap(v)
	case map[string]map[string]any:
		return ofMap(v)
	case ref.Val:
		return ofCEL(v)
	}
	switch r := reflect.ValueOf(v); {
	case r.CanInt():
		return ofInt(r.Int())
	case r.CanUint():
		return ofUint(r.Uint())
	case r.CanFloat():
		return ofDouble(r.Float())
	case r.Kind() == reflect.String:
		return ofString(r.String())
	}
	return ofCEL(adapter{}.NativeToValue(v))
}

func ofNumber(s string) value {
	if !strings.ContainsAny(s, ".eE") { // a failed parse would allocate
		if i, err := strconv.ParseInt(s, 10, 64); err == nil {
			return ofInt(i)
		}
		if u, err := strconv.ParseUint(s, 10, 64); err == nil {
			return ofUint(u)
		}
	}
	if d, err := strconv.ParseFloat(s, 64); err == nil {
		return ofDouble(d)
	}
	return fail(unreadable)
}

// adapter is cel-go's reading of Go values, with ours of numbers and Unknown at
// every depth.
type adapter struct{}

var errUnknown = errors.New("unknown")

func (a adapter) NativeToValue(v any) ref.Val {
	switch v.(type) {
	case verdict.Unknown:
		return types.WrapErr(errUnknown)
	case json.Number, uintptr:
		return scalarToCEL(ofGo(v))
	case ref.Val:
	default:
		switch r := reflect.ValueOf(v); r.Kind() {
		case reflect.Map:
			return types.NewDynamicMap(a, v)
		case reflect.Slice, reflect.Array:
			if r.Type().Elem() != reflect.TypeFor[byte]() {
				return types.NewDynamicList(a, v)
			}
		}
	}
	return dialect().env.CELTypeAdapter().NativeToValue(v)
}

// ofCEL reads one of cel-go's values.
func ofCEL(v ref.Val) value {
	switch v := v.(type) {
	case types.Null:
		return value{k: kNull}
	case types.Bool:
		return ofBool(bool(v))
	case types.Int:
		return ofInt(int64(v))
	case types.Uint:
		return ofUint(uint64(v))
	case types.Double:
		return ofDouble(float64(v))
	case types.String:
		return ofString(string(v))
	case types.Timestamp:
		return ofTime(v.Time)
	case types.Duration:
		return ofDuration(v.Duration)
	case traits.Lister:
		return value{kList, uint64(v.Size().(types.Int)), celList{v}}
	case traits.Mapper:
		return value{k: kMap, x: celMap{v}}
	case *types.Optional:
		if !v.HasValue() {
			return value{k: kNone}
		}
		inner := ofCEL(v.GetValue())
		if inner.optional() {
			inner = value{k: kOther, x: v.GetValue()}
		}
		inner.k |= kSome
		return inner
	case *types.Err:
		if errors.Is(v, errUnknown) {
			return fail(unknown)
		}
		return fail(unreadable)
	}
	return value{k: kOther, x: v}
}
