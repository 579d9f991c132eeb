package expr

import (
	"encoding/base64"
	"math"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// toCEL copies v for cel-go, and pays for its size. If it cannot, or any part
// of v is an error, it returns nil and the error.
func (f *frame) toCEL(v value, depth int) (ref.Val, value) {
	if !f.enter(depth, itemCopied) {
		return nil, fail(tooCostly)
	}
	switch {
	case v.k == kErr:
		return nil, v
	case v.k >= kSome:
		inner, err := f.toCEL(v.unwrap(), depth+1)
		if inner == nil {
			return nil, err
		}
		return types.OptionalOf(inner), value{}
	case v.k == kList:
		items := make([]ref.Val, v.len())
		for i := range items {
			var err value
			if items[i], err = f.toCEL(v.at(i), depth+1); items[i] == nil {
				return nil, err
			}
		}
		return types.NewRefValList(adapter{}, items), value{}
	case v.k == kMap:
		return f.mapToCEL(v, depth)
	case v.k == kString:
		f.steps -= v.len() / bytesBuilt
	case v.k == kOther:
		if b, ok := v.x.(types.Bytes); ok {
			f.steps -= len(b) / bytesBuilt
		}
	}
	return scalarToCEL(v), value{}
}

func (f *frame) mapToCEL(m value, depth int) (ref.Val, value) {
	keys, ok := f.keys(m)
	if !ok {
		return nil, fail(tooCostly)
	}
	entries := make(map[ref.Val]ref.Val, len(keys))
	for _, key := range keys {
		v, err := f.toCEL(f.get(m, key), depth+1)
		if v == nil {
			return nil, err
		}
		entries[scalarToCEL(key)] = v
	}
	return types.NewRefValMap(adapter{}, entries), value{}
}

func scalarToCEL(v value) ref.Val {
	switch v.k {
	case kNull:
		return types.NullValue
	case kBool:
		return types.Bool(v.n != 0)
	case kInt:
		return types.Int(v.n)
	case kUint:
		return types.Uint(v.n)
	case kDouble:
		return types.Double(v.float())
	case kString:
		return types.String(v.str())
	case kTime:
		return types.Timestamp{Time: v.time()}
	case kDuration:
		return types.Duration{Duration: time.Duration(v.n)}
	case kNone:
		return types.OptionalNone
	case kOther:
		return v.x.(ref.Val)
	}
	return types.NoSuchOverloadErr()
}

// toJSON copies v out of the frame. Its second result is kUnset or an error.
func (f *frame) toJSON(v value, depth int) (any, value) {
	if !f.enter(depth, itemCopied) {
		return nil, fail(tooCostly)
	}
	switch v.k {
	case kErr:
		return nil, v
	case kNull, kNone:
		return nil, value{}
	case kBool:
		return v.n != 0, value{}
	case kInt, kUint:
		if v.k == kUint && v.n > math.MaxInt64 {
			return v.n, value{}
		}
		return v.int(), value{}
	case kDouble:
		if d := v.float(); !math.IsNaN(d) && !math.IsInf(d, 0) {
			return d, value{}
		}
	case kString:
		f.steps -= v.len() / bytesBuilt
		return strings.Clone(v.str()), value{}
	case kList:
		items := make([]any, v.len())
		for i := range items {
			var err value
			if items[i], err = f.toJSON(v.at(i), depth+1); err.k == kErr {
				return nil, err
			}
		}
		return items, value{}
	case kMap:
		return f.mapToJSON(v, depth)
	case kTime, kDuration, kOther:
		other := scalarToCEL(v)
		if b, ok := other.(types.Bytes); ok {
			return base64.StdEncoding.EncodeToString(b), value{}
		}
		if s, ok := other.ConvertToType(types.StringType).(types.String); ok {
			return string(s), value{}
		}
	default:
		if v.k >= kSome {
			return f.toJSON(v.unwrap(), depth+1)
		}
	}
	return nil, fail(notJSON)
}

func (f *frame) mapToJSON(m value, depth int) (any, value) {
	keys, ok := f.keys(m)
	if !ok {
		return nil, fail(tooCostly)
	}
	entries := make(map[string]any, len(keys))
	for _, key := range keys {
		if key.k != kString {
			return nil, fail(notJSON)
		}
		v, err := f.toJSON(f.get(m, key), depth+1)
		if err.k == kErr {
			return nil, err
		}
		entries[strings.Clone(key.str())] = v
	}
	return entries, value{}
}
