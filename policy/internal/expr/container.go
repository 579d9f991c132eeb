package expr

import (
	"math"
	"strconv"
	"unsafe"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
)

// A sequence holds the items of a list. The list's value holds their number.
type sequence interface{ at(i, length int) value }

// A table holds the entries of a map.
type table interface {
	len() int
	get(f *frame, key value) value // kUnset if there is none
	keys(into []value)
}

// goSlice and goMap are one pointer each, so they fit an interface as they are.
type (
	goSlice[V any] struct{ first *V }
	goMap[V any]   map[string]V
)

func ofSlice[V any](s []V) value {
	return value{kList, uint64(len(s)), goSlice[V]{unsafe.SliceData(s)}}
}

func ofMap[V any](m map[string]V) value { return value{k: kMap, x: goMap[V](m)} }

func (s goSlice[V]) at(i, length int) value { return ofItem(&unsafe.Slice(s.first, length)[i]) }

// items returns all of a list, to be read only.
func (v value) items() []value {
	if s, ok := v.x.(goSlice[value]); ok {
		return unsafe.Slice(s.first, v.len())
	}
	items := make([]value, v.len())
	for i := range items {
		items[i] = v.at(i)
	}
	return items
}

func (m goMap[V]) len() int { return len(m) }

func (m goMap[V]) get(_ *frame, key value) value {
	if key.k == kString {
		if v, ok := m[key.str()]; ok {
			return ofItem(&v)
		}
	}
	return value{}
}

func (m goMap[V]) keys(into []value) {
	i := 0
	for key := range m {
		into[i] = ofString(key)
		i++
	}
}

// ofItem is ofGo for the items of a typed container, which boxing would copy
// to the heap. It takes a pointer to one.
func ofItem(item any) value {
	switch p := item.(type) {
	case *value:
		return *p
	case *any:
		return ofGo(*p)
	case *string:
		return ofString(*p)
	case *int:
		return ofInt(int64(*p))
	case *int64:
		return ofInt(*p)
	case *float64:
		return ofDouble(*p)
	case *bool:
		return ofBool(*p)
	case *[]string:
		return ofSlice(*p)
	case *map[string]any:
		return ofMap(*p)
	}
	return fail(unreadable)
}

// celList and celMap hold the containers that only cel-go can read.
type (
	celList struct{ traits.Lister }
	celMap  struct{ traits.Mapper }
)

func (l celList) at(i, _ int) value { return ofCEL(l.Get(types.Int(i))) }

func (m celMap) len() int { return int(m.Size().(types.Int)) }

func (m celMap) get(f *frame, key value) value {
	if !key.canBeKey() {
		return value{}
	}
	k, err := f.toCEL(key, 0)
	if k == nil {
		return err
	}
	if v, ok := m.Find(k); ok {
		return ofCEL(v)
	}
	return value{}
}

func (m celMap) keys(into []value) {
	it := m.Iterator()
	for i := range into {
		into[i] = ofCEL(it.Next())
	}
}

func (v value) canBeKey() bool { return v.k >= kBool && v.k <= kString }

func (v value) table() table { return v.x.(table) }

// at returns item i of a list.
func (v value) at(i int) value {
	switch s := v.x.(type) { // the commonest lists, without a dynamic call
	case goSlice[any]:
		return ofGo(unsafe.Slice(s.first, v.len())[i])
	case goSlice[string]:
		return ofString(unsafe.Slice(s.first, v.len())[i])
	}
	return v.x.(sequence).at(i, v.len())
}

// The maps whose lookups are special.
const (
	argsMap   = iota + 1 // has catalogued numbers
	seenMap              // session.seen, which holds tables
	callsMap             // session.calls, in which a tool that has not run counts 0
	seenTable            // keeps ids as text, so 7 must find "7"
)

// get returns the entry of map m, or kUnset.
func (f *frame) get(m, key value) value {
	if m.n == seenTable && key.number() {
		key = f.decimal(key)
	}
	if key.k == kString {
		f.steps -= key.len() / bytesCompared
	}
	var v value
	if entries, ok := m.x.(goMap[any]); !ok || key.k != kString {
		v = m.table().get(f, key)
	} else if entry, ok := entries[key.str()]; ok {
		v = ofGo(entry)
	}
	switch {
	case m.n == argsMap && v.number():
		return f.asCatalogued(v, f.numbers[key.str()])
	case m.n == seenMap && v.k == kMap:
		v.n = seenTable
	}
	return v
}

// decimal returns a number as text, with no exponent.
func (f *frame) decimal(v value) value {
	b, _ := f.newBytes(24) // longer text goes to the heap
	switch {
	case v.k == kUint:
		return ofBytes(strconv.AppendUint(b, v.n, 10))
	case v.k == kInt:
		return ofBytes(strconv.AppendInt(b, v.int(), 10))
	case v.float() == 0: // and not "-0"
		return ofString("0")
	}
	return ofBytes(strconv.AppendFloat(b, v.float(), 'f', -1, 64))
}

// asCatalogued gives a number the kind that it has in the tool of this call.
func (f *frame) asCatalogued(v value, tools map[string]kind) value {
	if !v.number() {
		return v
	}
	switch k := tools[f.Tool]; {
	case k == kDouble:
		return ofDouble(v.float())
	case k == kInt && v.small() && v.float() == math.Trunc(v.float()):
		return ofInt(int64(v.float()))
	}
	return v
}

// keys returns the keys of map m, in no order.
func (f *frame) keys(m value) ([]value, bool) {
	keys, ok := f.newValues(m.table().len())
	if ok {
		m.table().keys(keys)
	}
	return keys, ok
}
