package canon

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (t [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

// plainEnd returns the index of the first byte from i on that is not plain.
func plainEnd(text string, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(text); i += 8 {
		// In each byte, a subtraction sets the high bit if it was below the amount.
		x := binary.LittleEndian.Uint64([]byte(text[i : i+8]))
		if found := (x | (x - ' '*ones) | ((x ^ '"'*ones) - ones) | ((x ^ '\\'*ones) - ones)) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && plain[text[i]] {
		i++
	}
	return i
}

// closingQuote returns where the string that goes on at i ends, or the length of text.
func closingQuote(text string, i int) int {
	for {
		n := strings.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		if escapes := n - len(strings.TrimRight(text[i:i+n], `\`)); escapes%2 == 0 {
			return i + n
		}
		i += n + 1
	}
}

func (p *parser) string() string {
	var decoded strings.Builder // used from the first escape on
	text, start := p.text, p.at+1
	for i := start; ; {
		i = plainEnd(text, i)
		p.at = i
		switch {
		case i == len(text) || text[i] < ' ':
			p.expected("a closing quote, or an escape for a control character")
			return ""
		case text[i] == '"':
			p.at++
			if decoded.Len() == 0 {
				return text[start:i]
			}
			decoded.WriteString(text[start:i])
			return decoded.String()
		case text[i] == '\\':
			if decoded.Cap() == 0 {
				decoded.Grow(closingQuote(text, i) - start)
			}
			decoded.WriteString(text[start:i])
			decoded.WriteRune(p.escape())
			start, i = p.at, p.at
		default:
			_, size := utf8.DecodeRuneInString(text[i:])
			if size == 1 {
				p.fail("a string is not UTF-8")
				return ""
			}
			i += size
		}
	}
}

// unescaped holds what a backslash makes of the byte after it, or 0.
var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (p *parser) escape() rune {
	if next := p.at + 1; next < len(p.text) && unescaped[p.text[next]] != 0 {
		p.at += 2
		return rune(unescaped[p.text[next]])
	}
	if r, ok := p.codeUnit(); ok {
		if !utf16.IsSurrogate(r) {
			return r
		}
		// Half a pair reads as U+FFFD, as it does in encoding/json.
		next := p.at
		low, _ := p.codeUnit()
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			p.at = next
		}
		return r
	}
	p.at++
	p.expected("an escape sequence")
	return 0
}

// codeUnit reads \uXXXX, if that is next.
func (p *parser) codeUnit() (rune, bool) {
	rest := p.text[p.at:]
	if len(rest) < 6 || rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(rest[2:6], 16, 16)
	if err != nil {
		return 0, false
	}
	p.at += 6
	return rune(n), true
}
