package canon

import (
	"fmt"
	"math/big"
	"strconv"
)

func (p *parser) number() any {
	const safeDigits = 18 // fit an int64
	start := p.at
	negative := p.word("-")
	var small int64
	if !p.word("0") {
		small = p.digits()
	}
	whole := p.at
	if p.word(".") {
		p.digits()
	}
	if p.word("e") || p.word("E") {
		_ = p.word("+") || p.word("-")
		p.digits()
	}
	text := p.text[start:p.at]
	switch {
	case p.err != nil:
		return nil
	case len(text) > maxNumberLen:
		p.at = start
		p.fail(fmt.Sprintf("a number is longer than %d characters", maxNumberLen))
		return nil
	case p.at == whole && len(text) <= safeDigits:
		if negative {
			return -small
		}
		return small
	case p.at == whole:
		if n, ok := integer(text); ok {
			return n
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		p.at = start
		p.fail("a number is too large")
	}
	// 9007199254740993.0 is a whole number too, and no double holds it.
	if size := max(f, -f); size >= 1<<53 && size <= 1<<64 {
		exact, _ := new(big.Rat).SetString(text)
		if _, same := exact.Float64(); !same && exact.IsInt() {
			if n, ok := integer(exact.Num().String()); ok {
				return n
			}
		}
	}
	return f
}

func integer(text string) (any, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, true
	}
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil
}

// digits reads one or more, and returns their value, which overflows if they are many.
func (p *parser) digits() (n int64) {
	text, i := p.text, p.at
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + int64(text[i]-'0')
	}
	if i == p.at {
		p.expected("a digit")
		return 0
	}
	p.at = i
	return n
}
