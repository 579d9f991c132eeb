package taint

import "math/bits"

// These functions read eight bytes at a time, to rule out most of a text before
// anything looks at single bytes.

const (
	ones = 0x0101010101010101
	tops = 0x8080808080808080

	blockSize = 64 // bytes that one mask describes
)

// solidMask returns a bit for each of the first blockSize bytes of text, set if it
// is there and is no space. text has at least eight bytes.
func solidMask(text []byte) (mask uint64) {
	if len(text) >= blockSize {
		b := (*[blockSize]byte)(text)
		return solidBits(le64(b[0:])) | solidBits(le64(b[8:]))<<8 | solidBits(le64(b[16:]))<<16 | solidBits(le64(b[24:]))<<24 |
			solidBits(le64(b[32:]))<<32 | solidBits(le64(b[40:]))<<40 | solidBits(le64(b[48:]))<<48 | solidBits(le64(b[56:]))<<56
	}
	last := len(text) - 8
	for at := 0; at < last; at += 8 {
		mask |= solidBits(le64(text[at:at+8])) << (at & 63)
	}
	return mask | solidBits(le64(text[last:]))<<(last&63)
}

func solidBits(w uint64) uint64 {
	w ^= ones * ' '
	return ((w&^tops + (tops - ones)) | w) & tops * 0x0002040810204081 >> 56
}

// allVisible reports whether each byte of w is from the space to the tilde.
func allVisible(w uint64) bool { return (w|(w+ones)|(w-ones*' '))&tops == 0 }

// runsOf8 keeps the bits of mask that start a run of eight.
func runsOf8(mask uint64) uint64 {
	mask &= mask >> 1
	mask &= mask >> 2
	return mask & (mask >> 4)
}

// findRun returns the start of the first run of n bytes that have one of the
// classes, or -1. n is at least 8, and a space has none of the classes.
func findRun(text []byte, kinds classes, n int) int {
	more := uint(min(n, 16)-8) & 15
	for at := 0; at+n <= len(text); {
		starts := runsOf8(solidMask(text[at:]))
		starts &= starts >> more
		next := at + blockSize - 15
		for starts != 0 {
			start := at + bits.TrailingZeros64(starts)
			if start+n > len(text) {
				return -1
			}
			end := start + n
			for end > start && class[text[end-1]]&kinds != 0 {
				end--
			}
			if end == start {
				return start
			}
			starts &= ^uint64(0) << uint(end-at)
			next = max(next, end)
		}
		at = next
	}
	return -1
}

// findASCII returns the start of the first run of n bytes below 0x80, or -1. n is at most 8.
func findASCII(b []byte, n int) int {
	mask, at := uint64(tops)>>(64-8*uint(n)), 0
	for at+8 <= len(b) {
		high := le64(b[at:at+8:at+8]) & mask
		if high == 0 {
			return at
		}
		at += bits.Len64(high) >> 3
	}
	for ; at+n <= len(b); at++ {
		if span(b[at:at+n], nonASCII, 0) == n {
			return at
		}
	}
	return -1
}

// findWide returns a place in the first long stretch that may be UTF-8, or -1. It
// misses no stretch of 24 bytes.
func findWide(b []byte) int {
	for at := 0; at+17 <= len(b); at += 8 {
		w := b[at : at+17]
		if misfits(le64(w), le64(w[1:]))|misfits(le64(w[8:]), le64(w[9:])) == 0 {
			return at
		}
	}
	return -1
}

// misfits marks each byte of now that UTF-8 does not allow after the same byte of before.
func misfits(before, now uint64) uint64 {
	lead, inner := before&(before<<1), now&^(now<<1)
	return (lead&^inner | inner&^before) & tops
}
