package taint

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The decoders here are lenient where the standard library's refuse: encoded
// content may start anywhere, among text that is not encoded.

type classes uint16

const (
	digit classes = 1 << iota
	lower
	upper
	nonASCII
	printable // ASCII, with tabs and line breaks
	inBase64  // of either alphabet
	inHex
	lineBreak
	indent
	endsWord
	endsPiece
	escapes
	assigns
	alphanumeric
)

var class, base64Value, hexValue = func() (class [256]classes, base64Value, hexValue [256]byte) {
	const digits, small, capital = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for kind, members := range map[classes]string{
		digit: digits, lower: small, upper: capital,
		inBase64: digits + small + capital + "+/-_", inHex: digits + "abcdefABCDEF",
		lineBreak: "\r\n", indent: " \t", printable: "\t\r\n",
		endsWord: " \t\r\n\"'`,;()<>[]{}|\\", endsPiece: "=:/?&", escapes: `\%+`,
		assigns: ":=>", alphanumeric: digits + small + capital,
	} {
		for _, c := range []byte(members) {
			class[c] |= kind
		}
	}
	for c := range 256 {
		switch {
		case c >= utf8.RuneSelf:
			class[c] |= nonASCII
		case c >= ' ' && c <= '~':
			class[c] |= printable
		default:
			class[c] |= endsWord
		}
		base64Value[c] = byte(strings.IndexByte(capital+small+digits+"+/", byte(c)))
		hexValue[c] = byte(strings.IndexByte(digits+"abcdef", byte(c)|0x20))
	}
	base64Value['-'], base64Value['_'] = base64Value['+'], base64Value['/']
	return class, base64Value, hexValue
}()

// span returns how many leading bytes of b have the wanted classes among those of mask.
func span(b []byte, mask, want classes) int {
	for i, c := range b {
		if class[c]&mask != want {
			return i
		}
	}
	return len(b)
}

// textLen returns how many leading bytes of b are UTF-8 without control characters.
func textLen(b []byte) int {
	for n := 0; ; {
		for n+8 <= len(b) && allVisible(le64(b[n:])) {
			n += 8
		}
		if n < len(b) && class[b[n]]&printable != 0 {
			n++
			continue
		}
		_, size := utf8.DecodeRune(b[n:])
		if size < 2 {
			return n
		}
		n += size
	}
}

// decodeBase64 appends the bytes of a text that holds base64 characters only.
func decodeBase64(dst, text []byte) []byte {
	n := len(dst)
	end := n + len(text)*3/4
	dst = slices.Grow(dst, end-n+4)[:end+4]
	for ; len(text) >= 4; text, n = text[4:], n+3 {
		binary.BigEndian.PutUint32(dst[n:], uint32(base64Value[text[0]])<<26|uint32(base64Value[text[1]])<<20|
			uint32(base64Value[text[2]])<<14|uint32(base64Value[text[3]])<<8)
	}
	var rest uint32
	for i, c := range text {
		rest |= uint32(base64Value[c]) << (26 - 6*i)
	}
	binary.BigEndian.PutUint32(dst[n:], rest)
	return dst[:end]
}

// decodeHex appends the bytes of a text that holds hex digits only.
func decodeHex(dst, text []byte) []byte {
	for ; len(text) >= 2; text = text[2:] {
		dst = append(dst, hexValue[text[0]]<<4|hexValue[text[1]])
	}
	return dst
}

// hexNumber reads n hex digits, and returns -1 if they are not there.
func hexNumber(b []byte, n int) rune {
	if len(b) < n || span(b[:n], inHex, inHex) < n {
		return -1
	}
	var r rune
	for _, c := range b[:n] {
		r = r<<4 | rune(hexValue[c])
	}
	return r
}

// unpercent appends text with %XX decoded, and with plus for each plus sign.
func unpercent(dst, text []byte, plus byte) []byte {
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch c {
		case '+':
			c = plus
		case '%':
			if r := hexNumber(text[i+1:], 2); r >= 0 {
				c, i = byte(r), i+2
			}
		}
		dst = append(dst, c)
	}
	return dst
}

// unescape appends text with JSON's escapes, \' and \xXX decoded.
func unescape(dst, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		n := bytes.IndexByte(text[i:len(text)-1], '\\')
		if n < 0 {
			return append(dst, text[i:]...)
		}
		dst, i = append(dst, text[i:i+n]...), i+n
		kind, rest := text[i+1], text[i+2:]
		if j := strings.IndexByte(`nrtbf"\/'`, kind); j >= 0 {
			dst, i = append(dst, "\n\r\t\b\f\"\\/'"[j]), i+1
		} else if r := hexNumber(rest, 2); kind == 'x' && r >= 0 {
			dst, i = append(dst, byte(r)), i+3
		} else if r := hexNumber(rest, 4); kind == 'u' && r >= 0 {
			if len(rest) >= 10 && string(rest[4:6]) == `\u` {
				if pair := utf16.DecodeRune(r, hexNumber(rest[6:], 4)); pair != utf8.RuneError {
					r, i = pair, i+6
				}
			}
			dst, i = utf8.AppendRune(dst, r), i+5
		} else {
			dst = append(dst, '\\')
		}
	}
	return dst
}
