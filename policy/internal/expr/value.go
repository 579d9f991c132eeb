package expr

import (
	"math"
	"time"
	"unsafe"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A value is a CEL value or an error. It is four words, which the Go compiler
// keeps in registers, and making one does not allocate.
type value struct {
	k kind
	n uint64
	x any
}

// A kind says how to read a value.
type kind uint8

const (
	kUnset    kind = iota // no value; from an operation it means "ask cel-go"
	kErr                  // n is a cause, x the *node to blame, or nil as yet
	kNull                 //
	kBool                 // n is 0 or 1
	kInt                  // n
	kUint                 // n
	kDouble               // n holds the bits
	kString               // x points to the first of n bytes
	kList                 // x is a sequence of n items
	kMap                  // x is a table; n is 0, or marks one such as argsMap
	kTime                 // n is Unix nanoseconds, x the *time.Location
	kDuration             // n is nanoseconds
	kNone                 // optional.none()
	kOther                // x is a ref.Val

	kSome kind = 16 // added to the kind of what an optional holds
)

func ofBool(b bool) value {
	var n uint64
	if b {
		n = 1
	}
	return value{k: kBool, n: n}
}

func ofInt(i int64) value              { return value{k: kInt, n: uint64(i)} }
func ofUint(u uint64) value            { return value{k: kUint, n: u} }
func ofDouble(d float64) value         { return value{k: kDouble, n: math.Float64bits(d)} }
func ofString(s string) value          { return value{kString, uint64(len(s)), unsafe.StringData(s)} }
func ofDuration(d time.Duration) value { return value{k: kDuration, n: uint64(d)} }

// ofBytes makes a string of bytes that will not change while it is in use.
func ofBytes(b []byte) value { return value{kString, uint64(len(b)), unsafe.SliceData(b)} }

func ofTime(t time.Time) value {
	if nanos := t.UnixNano(); time.Unix(0, nanos).Equal(t) {
		return value{kTime, uint64(nanos), t.Location()}
	}
	if t.IsZero() { // the time of an action that states none
		return zeroTime
	}
	return value{k: kOther, x: types.Timestamp{Time: t}}
}

var zeroTime = value{k: kOther, x: types.Timestamp{}}

func (v value) is(b bool) bool  { return v.k == kBool && (v.n != 0) == b }
func (v value) int() int64      { return int64(v.n) }
func (v value) len() int        { return int(v.n) }
func (v value) str() string     { return unsafe.String(v.x.(*byte), int(v.n)) }
func (v value) time() time.Time { return time.Unix(0, v.int()).In(v.x.(*time.Location)) }
func (v value) number() bool    { return v.k-kInt <= kDouble-kInt }
func (v value) optional() bool  { return v.k == kNone || v.k >= kSome }

// float returns any number as a double.
func (v value) float() float64 {
	switch v.k {
	case kInt:
		return float64(v.int())
	case kUint:
		return float64(v.n)
	}
	return math.Float64frombits(v.n)
}

// small reports whether v is a number that every other number compares with as
// it would if both were doubles.
func (v value) small() bool { return v.number() && math.Abs(v.float()) < 1<<53 }

// zero reports whether v is the empty value of a record's field.
func (v value) zero() bool {
	if v.k == kMap {
		return v.table().len() == 0
	}
	return v.n == 0
}

// wrap returns optional.of(v).
func (f *frame) wrap(v value) value {
	if v.optional() { // a kind has room for one level only
		inner, err := f.toCEL(v, 0)
		if inner == nil {
			return err
		}
		v = value{k: kOther, x: inner}
	}
	v.k |= kSome
	return v
}

// unwrap returns what an optional holds.
func (v value) unwrap() value {
	if v.k &^= kSome; v.k == kOther {
		return ofCEL(v.x.(ref.Val))
	}
	return v
}
