package taint

import (
	"bytes"
	"slices"
	"strings"
)

// follows lists, for each letter, those that commonly come after it in English.
// More than half of all pairs that are drawn at random are not here.
var follows = [26]string{
	"bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklorstuy", "adeilorsuy", "acdefghilmnopqrstuvwxy", "aefilortuy", "aeghilnorsu",
	"aeiortu", "abcdefglmnoprstvxz", "aeosu", "eis", "adeilostuvy", "abeimopsu", "acdefgiklmnostuvy",
	"abcdefgiklmnoprstuvw", "aehiloprstu", "u", "acdefgiklmnoprstuvwy", "acehiklmnopstuwy", "acehiloprstuy", "abcdefgilmnoprst",
	"aeio", "aehinors", "ceipt", "eimnps", "aeio",
}

// otherWords are common in names, but too short or too odd to pass for words.
var otherWords = strings.Fields(`as at by db fy go id in ip is ms no of on or os to up
	aes aws byte bytes cfg cmd cpu crc csv ctx dns gcm gpt html http https idx ipv jwt msg pdf pkcs pkg ptr rfc rsa
	sdk sql src ssh ssl std stmt str tcp tls udp utf xml`)

// oddPairs counts the neighbours among letters that English seldom has.
func oddPairs(letters []byte) (n int) {
	for i := 1; i < len(letters); i++ {
		if strings.IndexByte(follows[letters[i-1]|0x20-'a'], letters[i]|0x20) < 0 {
			n++
		}
	}
	return n
}

// isWord reports whether letters may be a word.
func isWord(letters []byte) bool {
	return len(letters) >= 3 && oddPairs(letters) <= len(letters)/7 && bytes.ContainsAny(letters, "aeiouyAEIOUY") ||
		slices.ContainsFunc(otherWords, func(w string) bool { return len(w) == len(letters) && bytes.EqualFold(letters, bytesOf(w)) })
}

// readsAsName reports whether text is mostly words and years, as in s3BucketName
// or revenue_2024, and has no serial number.
func readsAsName(text []byte) bool {
	words, noise := weigh(text)
	return words >= 3*noise
}

func isGibberish(letters []byte) bool {
	words, noise := weigh(letters)
	return words < noise
}

// weigh returns how much of text is words and years, and how much is not.
func weigh(text []byte) (words, noise int) {
	for token := range tokens(text) {
		for rest := token; len(rest) > 0; {
			part := rest[:partLen(rest)]
			rest = rest[len(part):]
			switch number := class[part[0]]&digit != 0; {
			case !number && isWord(part), number && len(part) == 4 && (string(part[:2]) == "19" || string(part[:2]) == "20"):
				words += len(part)
			case number && len(part) < 4:
				noise++
			case number && (len(part) > 4 || len(part) == len(token)):
				return 0, len(text)
			default:
				noise += len(part)
			}
		}
	}
	return words, noise
}

// partLen returns the length of the number or word that a token in camel case starts with.
func partLen(token []byte) int {
	if n := span(token, digit, digit); n > 0 {
		return n
	}
	capitals := span(token, upper, upper)
	small := span(token[capitals:], lower, lower)
	if capitals > 1 && small > 1 { // but not IDs or IPv6
		return capitals - 1 // the last starts the next word
	}
	return capitals + small
}
