package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/stilegate/stilegate/taint"
)

// prose returns n bytes of made-up words, with the letters of English.
func prose(r *rand.Rand, n int) string {
	const letters = "eeettaaooiinnsshrrdlcumwfgypbvk"
	text := make([]byte, 0, n+16)
	for len(text) < n {
		for range 1 + r.IntN(4) + r.IntN(3)*r.IntN(5) {
			text = append(text, letters[r.IntN(len(letters))])
		}
		text = append(text, ' ')
	}
	return string(text[:n])
}

// scanning labels content that comes 16 kB at a time, with an address in each
// kilobyte, and scans varied arguments that carry none of it.
func scanning(b *bench) {
	for _, c := range []struct {
		size  int
		times float64
	}{{1e6, 8}, {64e6, 12}} {
		r, key, size := seeded(), taint.NewKey([32]byte{1}), 0
		var index taint.Index
		var last string
		bytes := held(func() any {
			for ; size < b.size(c.size); size += len(last) {
				var page strings.Builder
				for range 16 {
					fmt.Fprintf(&page, "%s %08x@example.com ", prose(r, 978), r.Uint32())
				}
				last = page.String()
				index = index.Merge(key.Index(last, taint.Origin{Tool: "read"}, "private"))
			}
			return index
		})
		expect("the labels found in labelled text", len(index.Scan(last[500:700])), 1)

		content := figure{"the content", float64(size), byteCount}
		for _, length := range []int{100, 4000} {
			var texts [1024]any
			var raw [len(texts)][]byte
			for i := range texts {
				text := prose(r, length)
				texts[i], raw[i] = text, []byte(text)
			}
			times := b.race(
				each("Stilegate", func(i int) { expect("the labels found in other text", len(index.Scan(texts[i%len(texts)])), 0) }),
				each("SHA-256", func(i int) { sha256.Sum256(raw[i%len(raw)]) }),
			)
			b.within(fmt.Sprintf("Scanning %d bytes against %s", length, content), times[0], times[1], c.times)
		}
		b.within(fmt.Sprintf("The index of %s", content), figure{value: bytes, unit: byteCount}, content, 1)
	}
}
