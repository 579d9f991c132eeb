package budget

import (
	"math"
	"math/bits"

	"github.com/quagmt/udecimal"

	"github.com/stilegate/stilegate/verdict"
)

// units is an amount in steps of 1e-19, so that adding and comparing take two
// instructions. Sums stop at the largest value, which is above every cap.
type units struct{ hi, lo uint64 }

const places = 19

var (
	mostUnits = units{math.MaxUint64, math.MaxUint64}
	maxCap    = unitsOf(udecimal.MustFromUint64(1e19, 0))
	leastUnit = units{lo: 1}

	scales = [places + 1]uint64{1e19, 1e18, 1e17, 1e16, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1}
)

// unitsOf converts an amount. A negative one counts as zero.
func unitsOf(a verdict.Amount) units {
	negative, hi, lo, prec, small := a.ToHiLo()
	if negative || !small && a.IsNeg() {
		return units{}
	}
	carry, lo := bits.Mul64(lo, scales[prec])
	over, hi := bits.Mul64(hi, scales[prec])
	if hi, carry = bits.Add64(hi, carry, 0); over|carry != 0 || !small {
		return mostUnits
	}
	return units{hi, lo}
}

func (u units) amount() verdict.Amount {
	a, _ := udecimal.NewFromHiLo(false, u.hi, u.lo, places) // places is within range
	return a
}

func (u units) zero() bool { return u.hi|u.lo == 0 }

func (u units) less(v units) bool { return u.hi < v.hi || u.hi == v.hi && u.lo < v.lo }

func (u units) plus(v units) units {
	lo, carry := bits.Add64(u.lo, v.lo, 0)
	hi, carry := bits.Add64(u.hi, v.hi, carry)
	if carry != 0 {
		return mostUnits
	}
	return units{hi, lo}
}

// minus stops at zero.
func (u units) minus(v units) units {
	lo, borrow := bits.Sub64(u.lo, v.lo, 0)
	hi, borrow := bits.Sub64(u.hi, v.hi, borrow)
	if borrow != 0 {
		return units{}
	}
	return units{hi, lo}
}

func (u units) over(n uint64) units {
	lo, _ := bits.Div64(u.hi%n, u.lo, n)
	return units{u.hi / n, lo}
}

func (u units) atMost(v units) units {
	if v.less(u) {
		return v
	}
	return u
}

func (u units) atLeast(v units) units {
	if u.less(v) {
		return v
	}
	return u
}
