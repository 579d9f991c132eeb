package expr

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/operators"
)

// A lookup is a map whose keys are equal as CEL's == has it. Its keys are
// strings, booleans and small numbers.
type lookup[T any] struct {
	strings stringMap[T]
	numbers map[float64]T
	bools   [2]T
}

func (v value) canLookUp() bool { return v.k == kString || v.k == kBool || v.small() }

// keysOf returns the keys for which "x op fixed" holds, or fails to for !=. It
// returns nil if a lookup cannot stand for the test.
func keysOf(op string, fixed value) []value {
	var keys []value
	switch {
	case op == operators.Equals || op == operators.NotEquals:
		keys = []value{fixed}
	case op == operators.In && fixed.k == kList:
		keys = fixed.items()
	}
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key value) bool { return !key.canLookUp() }) {
		return nil
	}
	return keys
}

// sameKey reports whether a lookup that holds key would find it by v.
func sameKey(key, v value) bool {
	switch key.k {
	case kString:
		return v.k == kString && v.str() == key.str()
	case kBool:
		return v.is(key.n != 0)
	default:
		return v.number() && v.float() == key.float()
	}
}

func (l *lookup[T]) put(key value, v T) {
	switch key.k {
	case kBool:
		l.bools[key.n] = v
	case kString:
		l.strings.put(key.str(), v)
	default:
		if l.numbers == nil {
			l.numbers = map[float64]T{}
		}
		l.numbers[key.float()] = v
	}
}

// get returns the zero T for a key that is not there.
func (l *lookup[T]) get(key value) (v T) {
	switch {
	case key.k == kString:
		return l.strings.get(key.str())
	case key.number():
		return l.numbers[key.float()]
	case key.k == kBool:
		return l.bools[key.n]
	}
	return v
}

// prefixes finds which of many strings begin another. It is sorted.
type prefixes []prefix

const maxFew = 4 // prefixes that are quicker to try than to search

type prefix struct {
	text    string
	branch  branch
	shorter int // the index of its own longest prefix, or -1
}

func (p prefixes) link() {
	slices.SortFunc(p, func(a, b prefix) int { return strings.Compare(a.text, b.text) })
	for i := range p {
		p[i].shorter = p.climb(i-1, p[i].text)
	}
}

// longest returns the index of the longest prefix of s, or -1.
func (p prefixes) longest(s string) int {
	low, high := 0, len(p)
	if high <= maxFew {
		for high > 0 && !strings.HasPrefix(s, p[high-1].text) {
			high--
		}
		return high - 1
	}
	for low < high {
		if mid := (low + high) / 2; p[mid].text <= s {
			low = mid + 1
		} else {
			high = mid
		}
	}
	// Any prefix of s is also one of the last string that sorts no later than s.
	return p.climb(low-1, s)
}

func (p prefixes) climb(i int, s string) int {
	for i >= 0 && !strings.HasPrefix(s, p[i].text) {
		i = p[i].shorter
	}
	return i
}
