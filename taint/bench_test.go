package taint

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"
)

// learnt returns an index of size bytes that came 16 kB at a time, with an
// email address in each kilobyte.
func learnt(size int) (x Index) {
	r := seeded(1)
	for range size >> 14 {
		var b strings.Builder
		for range 16 {
			fmt.Fprintf(&b, "%s %s@example.com ", prose(r, 1002), randomText(r, "abcdefghijklmnop", 8))
		}
		x = x.Merge(indexOf(b.String()))
	}
	return x
}

// BenchmarkScan reports each scan's time as a multiple of SHA-256 of the same
// bytes. The arguments vary, so that neither caches nor branch predictors learn them.
func BenchmarkScan(b *testing.B) {
	for _, mb := range []int{1, 64} {
		b.Run(fmt.Sprintf("%dMB", mb), func(b *testing.B) {
			x, r := learnt(mb<<20), seeded(2)
			for _, kind := range []struct {
				name string
				make func() string
			}{
				{"prose100", func() string { return prose(r, 100) }},
				{"prose4k", func() string { return prose(r, 4096) }},
				{"json4k", func() string {
					return encodings[len(encodings)-1].encode(wrap(prose(r, 4000), 80, "\n"))
				}},
				{"base64text4k", func() string { return std(prose(r, 3072)) }},
				{"base64noise4k", func() string {
					return randomText(r, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/", 4096)
				}},
			} {
				args := make([]any, 1024)
				for i := range args {
					args[i] = kind.make()
				}
				b.Run(kind.name, func(b *testing.B) {
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						if x.Scan(args[i%len(args)]) != nil {
							b.Fatal("a false hit")
						}
					}
					start := time.Now()
					for i := range b.N {
						sha256.Sum256(bytesOf(args[i%len(args)].(string)))
					}
					b.ReportMetric(float64(b.Elapsed())/float64(time.Since(start)), "x-sha256")
					b.ReportMetric(float64(footprint(x))/float64(mb<<20), "index/content")
				})
			}
		})
	}
}

func BenchmarkCall(b *testing.B) {
	x := indexOf([]any{prose(seeded(1), 4096), "jane@example.com"})
	var args any = map[string]any{"order_id": "A-1042", "amount": int64(25), "note": "The parcel came late, and its box was damaged."}
	b.ReportAllocs()
	for b.Loop() {
		x.Scan(args)
	}
}

func BenchmarkIndex(b *testing.B) {
	content := prose(seeded(1), 1<<16)
	b.SetBytes(int64(len(content)))
	for b.Loop() {
		indexOf(content)
	}
}
