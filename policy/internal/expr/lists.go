package expr

import "unicode/utf8"

func size(f *frame, x, _ value) value {
	switch x.k {
	case kList:
		return ofInt(x.int())
	case kMap:
		return ofInt(int64(x.table().len()))
	case kString:
		f.steps -= x.len() / bytesSearched
		return ofInt(int64(utf8.RuneCountInString(x.str())))
	}
	return value{}
}

// newList builds a list. An item that is an error fails only what reads it.
func (f *frame) newList(n int, item func(i int) value) value {
	items, ok := f.newValues(n)
	if !ok {
		return fail(tooCostly)
	}
	for i := range items {
		items[i] = item(i)
	}
	return ofSlice(items)
}

func slice(f *frame, x, from, to value) value {
	if x.k != kList || !both(kInt, from, to) || from.n > to.n || to.n > x.n {
		return value{}
	}
	return f.newList(to.len()-from.len(), func(i int) value { return x.at(from.len() + i) })
}

// end is first and last.
func (f *frame) end(x value, i int) value {
	if x.k != kList {
		return value{}
	}
	return f.index(x, ofInt(int64(i)), ifPresent)
}

func hasValue(_ *frame, x, _ value) value {
	if !x.optional() {
		return value{}
	}
	return ofBool(x.k != kNone)
}

func valueOf(_ *frame, x, _ value) value {
	switch {
	case x.k == kNone:
		return fail(empty)
	case x.k >= kSome:
		return x.unwrap()
	}
	return value{}
}
