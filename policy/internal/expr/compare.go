package expr

import (
	"cmp"
	"math"
	"strings"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A relation holds its result for less, equal and greater.
type relation [3]bool

var relations = map[string]relation{
	operators.Less: {true, false, false}, operators.LessEquals: {true, true, false},
	operators.Greater: {false, false, true}, operators.GreaterEquals: {false, true, true},
}

func (r relation) apply(f *frame, x, y value) value {
	if x.k == kString && y.k == kString {
		f.steps -= x.len() / bytesCompared
		return ofBool(r[strings.Compare(x.str(), y.str())+1])
	}
	if c, ok := order(x, y); ok {
		return ofBool(r[c+1])
	}
	// cel-go has NaN neither above nor below anything that has an order.
	switch nan := x.isNaN() || y.isNaN() && (x.canBeKey() || x.k == kTime || x.k == kDuration); {
	case !nan:
		return value{}
	case f.strict && f.wild:
		return f.unordered()
	}
	return ofBool(false)
}

// unordered is what a strict frame makes of putting NaN in order.
func (f *frame) unordered() value {
	f.metNaN = true
	return fail(notANumber)
}

func (v value) isNaN() bool { return v.k == kDouble && math.IsNaN(v.float()) }

// order compares numbers other than NaN, booleans, timestamps and durations.
func order(x, y value) (int, bool) {
	switch {
	case x.k == y.k && (x.k == kInt || x.k == kBool || x.k == kTime || x.k == kDuration):
		return cmp.Compare(x.int(), y.int()), true
	case !x.number() || !y.number():
		return 0, false
	case x.k == kDouble || y.k == kDouble:
		a, b := x.float(), y.float()
		return cmp.Compare(a, b), !math.IsNaN(a) && !math.IsNaN(b)
	case x.k == kInt && x.int() < 0:
		return -1, true
	case y.k == kInt && y.int() < 0:
		return 1, true
	}
	return cmp.Compare(x.n, y.n), true
}

// equal is ==. A difference anywhere wins over a part that is an error.
func (f *frame) equal(x, y value, depth int) value {
	switch {
	case x.k == kString && y.k == kString:
		if x.n != y.n {
			return ofBool(false)
		}
		f.steps -= x.len() / bytesCompared
		return ofBool(x.str() == y.str())
	case x.k == kErr:
		return x
	case y.k == kErr:
		return y
	case x.k >= kSome && y.k >= kSome:
		return f.equal(x.unwrap(), y.unwrap(), depth+1)
	case x.k != y.k || x.k < kList || x.k == kTime || x.k == kDuration:
		c, ok := order(x, y)
		return ofBool(ok && c == 0 || x.k == kNull && y.k == kNull)
	case x.k == kNone:
		return ofBool(true)
	case x.k == kOther:
		if b, ok := x.x.(types.Bytes); ok {
			f.steps -= len(b) / bytesCompared
		}
		return ofBool(types.Equal(x.x.(ref.Val), y.x.(ref.Val)) == types.True)
	case x.k == kList:
		if x.n != y.n {
			return ofBool(false)
		}
		return f.decide(x.len(), depth, false, func(i int) value { return f.equal(x.at(i), y.at(i), depth+1) })
	case x.table().len() != y.table().len():
		return ofBool(false)
	}
	keys, ok := f.keys(x)
	if !ok {
		return fail(tooCostly)
	}
	return f.decide(len(keys), depth, false, func(i int) value {
		other := f.get(y, keys[i])
		if other.k == kUnset {
			return ofBool(false)
		}
		return f.equal(f.get(x, keys[i]), other, depth+1)
	})
}

// decide is || over n tests if decides is true, and && if it is false.
func (f *frame) decide(n, depth int, decides bool, test func(i int) value) value {
	result := ofBool(!decides)
	for i := range n {
		if !f.enter(depth, 2) {
			return fail(tooCostly)
		}
		if v := test(i); v.is(decides) {
			return v
		} else if v.k == kErr {
			result = v
		}
	}
	return result
}

// member is in.
func (f *frame) member(x, of value) value {
	switch of.k {
	case kMap:
		return ofBool(f.get(of, x).k != kUnset)
	case kList:
		return f.decide(of.len(), 0, true, func(i int) value { return f.equal(x, of.at(i), 0) })
	}
	return value{}
}

// members reports whether some of the items, or else all of them, are in a list.
func (f *frame) members(items, of value, some bool) value {
	if items.k != kList || of.k != kList {
		return value{}
	}
	return f.decide(items.len(), 0, some, func(i int) value { return f.member(items.at(i), of) })
}

func negate(v value) value {
	if v.k == kBool {
		v.n ^= 1
	}
	return v
}
