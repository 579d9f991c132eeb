package session

import (
	"fmt"
	"reflect"
)

// Limits on a session's remembered values. Sizes are of the stored form, which is
// about that of JSON, with the name and key.
const (
	maxValues     = 4096      // past it the oldest go
	maxValuesSize = 8 << 20   // in all; past it the oldest go
	maxValueSize  = 256 << 10 // a larger value is forgotten, with the one that it would replace
)

// A Memory is a part of a result, to be kept as Seen[Name][Key].
type Memory struct {
	Name, Key string
	Value     any  // a canonical JSON value, which is copied
	Forget    bool // drop the entry instead, because its new value is not known
}

type valueKey struct{ name, key string }

type value struct {
	valueKey
	data   any
	size   int    // 0 drops the entry
	serial uint64 // the order of arrival
}

// A memory is a session's remembered values. Its slices and maps are never changed.
type memory struct {
	values []value        // oldest first
	seen   map[string]any // the same, by name and key
	last   uint64         // the last serial given
}

// valuesOf copies memories. One that cannot be kept drops its entry.
func valuesOf(memories []Memory) (values []value, err error) {
	for _, m := range memories {
		v := value{valueKey: valueKey{m.Name, m.Key}}
		if !m.Forget {
			v.data = m.Value
			encoded, failure := v.encode()
			if failure == nil && len(encoded) <= maxValueSize {
				v, failure = decodeValue(encoded)
			}
			if failure != nil {
				err = fmt.Errorf("session: remember %s: %w", m.Name, failure)
			}
		}
		values = append(values, v)
	}
	return values, err
}

// remember applies values in order, and reports whether anything changed.
func (m *memory) remember(values []value, keepOwn bool) bool {
	if len(values) == 0 {
		return false
	}
	final := make(map[valueKey]int, len(values))
	for i, v := range values {
		final[v.valueKey] = i
	}
	var fresh []value
	for i, v := range values {
		if final[v.valueKey] != i {
			continue
		}
		named, _ := m.seen[v.name].(map[string]any)
		old, had := named[v.key]
		switch {
		case had && keepOwn, had && v.size > 0 && reflect.DeepEqual(old, v.data), !had && v.size == 0:
			delete(final, v.valueKey)
		case v.size > 0:
			m.last++
			v.serial = m.last
			fresh = append(fresh, v)
		}
	}
	if len(final) == 0 {
		return false
	}
	all := make([]value, 0, len(m.values)+len(fresh))
	for _, v := range m.values {
		if _, replaced := final[v.valueKey]; !replaced {
			all = append(all, v)
		}
	}
	m.set(append(all, fresh...))
	return true
}

// set keeps the newest values that fit the limits.
func (m *memory) set(values []value) {
	first, size := len(values), 0
	for first > 0 && len(values)-first < maxValues && size+values[first-1].size <= maxValuesSize {
		first--
		size += values[first].size
	}
	clear(values[:first])
	m.values, m.seen = values[first:], map[string]any{}
	for _, v := range m.values {
		named, ok := m.seen[v.name].(map[string]any)
		if !ok {
			named = map[string]any{}
			m.seen[v.name] = named
		}
		named[v.key] = v.data
	}
}
