package expr

import (
	"strings"
	"unicode"
)

// Operations counts the operators, fields, calls, brackets and braces of an
// expression without parsing it, which takes hundreds of times as long.
func Operations(source string) (n int) {
	for i := 0; i < len(source); i++ {
		switch c, rest := source[i], source[i:]; {
		case c == '"' || c == '\'':
			prefix := strings.ToLower(source[max(i-2, 0):i])
			i += stringLength(rest, strings.HasSuffix(prefix, "r") || prefix == "rb") - 1
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
		case strings.IndexByte("&|=", c) >= 0 && len(rest) > 1 && rest[1] == c, strings.IndexByte("!<>", c) >= 0 && strings.HasPrefix(rest[1:], "="):
			n, i = n+1, i+1
		case strings.IndexByte("!<>+-*/%?.([{", c) >= 0:
			n++
		case strings.HasPrefix(rest, "in") && len(rest) > 2 && !unicode.IsLetter(rune(rest[2])) && rest[2] != '_':
			n++ // or a name that ends so: one too many does no harm
		}
	}
	return n
}

// stringLength measures the literal at the start of text, from quote to quote.
func stringLength(text string, raw bool) int {
	quote := text[:1]
	if triple := quote + quote + quote; strings.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			return i + len(quote)
		}
	}
	return len(text)
}
