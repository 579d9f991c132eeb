package verdict

import (
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/quagmt/udecimal"
)

// An Amount is an exact decimal with up to 19 places.
type Amount = udecimal.Decimal

const (
	amountPlaces = 19
	amountDigits = 38 // before the point
)

// The errors never quote the value, which may be labelled content.
var (
	errNoNumber  = errors.New("the amount is not a number")
	errNegative  = errors.New("the amount is negative")
	errNotFinite = errors.New("the amount is not finite")
	errTooLarge  = errors.New("the amount has more than 38 digits before the point")
)

// AmountOf converts a number of any Go type, a [json.Number] or an Amount. A
// float counts as its shortest decimal form, so 0.1 is one tenth, and places
// past the 19th round up. A negative, infinite or NaN value, one of 1e38 or
// more, and anything else, a string too, is an error that does not quote it.
func AmountOf(v any) (Amount, error) {
	switch n := v.(type) {
	case json.Number:
		return amountOfText(string(n))
	case Amount:
		if n.IsNeg() {
			return Amount{}, errNegative
		}
		return n, nil
	}
	switch n := reflect.ValueOf(v); {
	case n.CanInt():
		if n.Int() < 0 {
			return Amount{}, errNegative
		}
		return udecimal.NewFromUint64(uint64(n.Int()), 0)
	case n.CanUint():
		return udecimal.NewFromUint64(n.Uint(), 0)
	case n.Kind() == reflect.Float64:
		return amountOfFloat(n.Float(), 64)
	case n.Kind() == reflect.Float32:
		return amountOfFloat(n.Float(), 32)
	}
	return Amount{}, errNoNumber
}

func amountOfFloat(f float64, bits int) (Amount, error) {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return Amount{}, errNotFinite
	case f < 0:
		return Amount{}, errNegative
	case bits == 64 && f < 1e11:
		// Two decimals of at most 15 digits never share a float64, so one that
		// converts back to f is its shortest form.
		if n := uint64(f); float64(n) == f {
			return udecimal.NewFromUint64(n, 0)
		}
		if n := uint64(f*1e4 + 0.5); float64(n)/1e4 == f {
			return udecimal.NewFromUint64(n, 4)
		}
	}
	var buf [32]byte
	return amountOfText(string(strconv.AppendFloat(buf[:0], f, 'e', -1, bits)))
}

// amountOfText reads a number in JSON's notation.
func amountOfText(s string) (Amount, error) {
	s, negative := strings.CutPrefix(s, "-")
	var exp int64
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		var err error // out of range, exp is the nearest that fits, which means the same
		if exp, err = strconv.ParseInt(s[i+1:], 10, 32); err != nil && !errors.Is(err, strconv.ErrRange) {
			return Amount{}, errNoNumber
		}
		s = s[:i]
	}
	whole, fraction, hasPoint := strings.Cut(s, ".")
	if !allDigits(whole) || hasPoint && !allDigits(fraction) {
		return Amount{}, errNoNumber
	}
	var sum Amount
	beyond := false
	power := exp + int64(len(whole))
	for i := range len(s) {
		if s[i] == '.' {
			continue
		}
		power--
		switch digit := uint64(s[i] - '0'); {
		case digit == 0:
		case negative:
			return Amount{}, errNegative
		case power >= amountDigits:
			return Amount{}, errTooLarge
		case power < -amountPlaces:
			beyond = true
		default:
			sum = sum.Add(digitAt(digit, power))
		}
	}
	if beyond {
		sum = sum.Add(digitAt(1, -amountPlaces))
	}
	return sum, nil
}

// digitAt returns digit times ten to the power.
func digitAt(digit uint64, power int64) Amount {
	d := udecimal.MustFromUint64(digit, uint8(max(-power, 0)))
	for range power {
		d = d.Mul64(10)
	}
	return d
}

func allDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}
