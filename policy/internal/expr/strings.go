package expr

import (
	"strings"
	"unicode/utf8"
)

func contains(f *frame, x, y value) value {
	if !both(kString, x, y) {
		return value{}
	}
	f.steps -= x.len() / bytesSearched
	return ofBool(strings.Contains(x.str(), y.str()))
}

func startsWith(f *frame, x, y value) value {
	if !both(kString, x, y) {
		return value{}
	}
	f.steps -= y.len() / bytesCompared
	return ofBool(strings.HasPrefix(x.str(), y.str()))
}

func endsWith(f *frame, x, y value) value {
	if !both(kString, x, y) {
		return value{}
	}
	f.steps -= y.len() / bytesCompared
	return ofBool(strings.HasSuffix(x.str(), y.str()))
}

// recase returns the operation that flips the case of the letters from first to last.
func recase(first, last byte) operation {
	return func(f *frame, x, _ value) value {
		if x.k != kString || !utf8.ValidString(x.str()) { // cel-go replaces broken bytes
			return value{}
		}
		b, ok := f.newBytes(x.len())
		if !ok {
			return fail(tooCostly)
		}
		b = append(b, x.str()...)
		for i, c := range b {
			if c-first <= last-first {
				b[i] = c ^ ('a' - 'A')
			}
		}
		return ofBytes(b)
	}
}

func trim(f *frame, x, _ value) value {
	if x.k != kString {
		return value{}
	}
	s := strings.TrimSpace(x.str())
	f.steps -= (x.len() - len(s)) / bytesBuilt
	return ofString(s)
}

func split(f *frame, x, separator value) value {
	if !both(kString, x, separator) || separator.n == 0 {
		return value{}
	}
	f.steps -= x.len() / bytesSearched
	rest := x.str()
	return f.newList(strings.Count(rest, separator.str())+1, func(int) value {
		var part string
		part, rest, _ = strings.Cut(rest, separator.str())
		return ofString(part)
	})
}

func join(f *frame, x, separator value) value {
	if x.k != kList || separator.k != kString {
		return value{}
	}
	length := 0
	for i := range x.len() {
		item := x.at(i)
		if item.k != kString {
			return value{}
		}
		length += item.len() + separator.len()
	}
	f.steps -= 4 * x.len()
	b, ok := f.newBytes(length)
	if !ok {
		return fail(tooCostly)
	}
	for i := range x.len() {
		if i > 0 {
			b = append(b, separator.str()...)
		}
		b = append(b, x.at(i).str()...)
	}
	return ofBytes(b)
}

func replace(f *frame, x, old, with value) value {
	if x.k != kString || !both(kString, old, with) || old.n == 0 {
		return value{}
	}
	rest := x.str()
	count := strings.Count(rest, old.str())
	f.steps -= x.len()/bytesSearched + count
	b, ok := f.newBytes(x.len() + count*(with.len()-old.len()))
	if !ok {
		return fail(tooCostly)
	}
	for range count {
		var before string
		before, rest, _ = strings.Cut(rest, old.str())
		b = append(append(b, before...), with.str()...)
	}
	return ofBytes(append(b, rest...))
}
