package expr

import (
	"math"
	"strconv"

	"cel.dev/cel-go/common/types"
)

// These operations leave overflow, and every other failure, to cel-go.

func both(k kind, x, y value) bool { return x.k == k && y.k == k }

func add(f *frame, x, y value) value {
	switch {
	case both(kDouble, x, y):
		return ofDouble(x.float() + y.float())
	case both(kString, x, y):
		b, ok := f.newBytes(x.len() + y.len())
		if !ok {
			return fail(tooCostly)
		}
		return ofBytes(append(append(b, x.str()...), y.str()...))
	case both(kList, x, y):
		return f.newList(x.len()+y.len(), func(i int) value {
			if i < x.len() {
				return x.at(i)
			}
			return y.at(i - x.len())
		})
	case both(kInt, x, y), y.k == kDuration && (x.k == kTime || x.k == kDuration):
		if sum := x.int() + y.int(); sum > x.int() == (y.int() > 0) {
			return value{x.k, uint64(sum), x.x}
		}
	}
	return value{}
}

func subtract(_ *frame, x, y value) value {
	difference := x.int() - y.int()
	switch {
	case both(kDouble, x, y):
		return ofDouble(x.float() - y.float())
	case difference < x.int() != (y.int() > 0):
	case both(kTime, x, y):
		return value{k: kDuration, n: uint64(difference)}
	case both(kInt, x, y), y.k == kDuration && (x.k == kTime || x.k == kDuration):
		return value{x.k, uint64(difference), x.x}
	}
	return value{}
}

func multiply(_ *frame, x, y value) value {
	switch {
	case both(kDouble, x, y):
		return ofDouble(x.float() * y.float())
	case both(kInt, x, y) && math.Abs(x.float()*y.float()) < 1<<62:
		return ofInt(x.int() * y.int())
	}
	return value{}
}

func divide(_ *frame, x, y value) value {
	switch {
	case both(kDouble, x, y):
		return ofDouble(x.float() / y.float())
	case both(kInt, x, y) && y.int() > 0:
		return ofInt(x.int() / y.int())
	}
	return value{}
}

func modulo(_ *frame, x, y value) value {
	if both(kInt, x, y) && y.int() > 0 {
		return ofInt(x.int() % y.int())
	}
	return value{}
}

func minus(_ *frame, x, _ value) value {
	switch {
	case x.k == kDouble:
		return ofDouble(-x.float())
	case x.k == kInt && x.int() != math.MinInt64:
		return ofInt(-x.int())
	}
	return value{}
}

const maxDigits = 64 // of a number that is parsed without paying for its length

func toInt(_ *frame, x, _ value) value {
	switch {
	case x.k == kInt:
		return x
	case x.small():
		return ofInt(int64(x.float()))
	case x.k == kString && x.n < maxDigits:
		if i, err := strconv.ParseInt(x.str(), 10, 64); err == nil {
			return ofInt(i)
		}
	}
	return value{}
}

func toDouble(f *frame, x, _ value) value {
	switch {
	case x.number():
		return ofDouble(x.float())
	case x.k == kString && x.n < maxDigits:
		if d, err := strconv.ParseFloat(x.str(), 64); err == nil {
			f.wild = f.wild || math.IsNaN(d) || math.IsInf(d, 0)
			return ofDouble(d)
		}
	}
	return value{}
}

func toString(f *frame, x, _ value) value {
	switch x.k {
	case kString:
		return x
	case kInt:
		return f.decimal(x)
	}
	return value{}
}

var kindTypes = [...]*types.Type{
	kNull: types.NullType, kBool: types.BoolType, kInt: types.IntType, kUint: types.UintType,
	kDouble: types.DoubleType, kString: types.StringType, kList: types.ListType, kMap: types.MapType,
	kTime: types.TimestampType, kDuration: types.DurationType,
}

func typeOf(_ *frame, x, _ value) value {
	if int(x.k) >= len(kindTypes) {
		return value{}
	}
	return value{k: kOther, x: kindTypes[x.k]}
}
