package taint

import (
	"encoding/binary"
	"math/bits"
)

const (
	entrySize  = printBits / 8
	printMask  = 1<<printBits - 1
	bucketBits = 5 // a bucket holds up to about 2^5 entries
	noPrint    = ^uint64(0)
)

// A table is an immutable sorted set of prints, each with the number of its
// origin, in a little over eight bytes each. A print's high bits choose its
// bucket, so its entry leaves them out and holds the origin in their room.
type table struct {
	filter  []uint64 // a blocked Bloom filter, which answers nearly all lookups
	starts  []uint32 // of each bucket, and the end
	entries []byte   // with a spare byte, so that the last can be read as a word
	shift   uint     // log2 of the number of buckets
	size    int
}

// newTable makes room for up to n prints. Call add in rising order, then finish.
func newTable(n, origins int) table {
	shift := max(bits.Len(uint(n)>>bucketBits), bits.Len(uint(origins-1)))
	return table{
		starts:  make([]uint32, 1<<shift+1),
		entries: make([]byte, n*entrySize+1),
		shift:   uint(shift),
	}
}

func (t *table) add(p uint64, origin int) {
	t.put(t.size, p, origin)
	t.size++
	t.starts[p>>(printBits-t.shift)+1] = uint32(t.size)
}

func (t *table) put(i int, p uint64, origin int) {
	e, b := p<<t.shift&printMask|uint64(origin), t.entries[i*entrySize:][:entrySize]
	binary.LittleEndian.PutUint32(b, uint32(e))
	binary.LittleEndian.PutUint32(b[entrySize-4:], uint32(e>>(printBits-32)))
}

func (t *table) finish() {
	for i := 1; i < len(t.starts); i++ {
		t.starts[i] = max(t.starts[i], t.starts[i-1])
	}
	// Ten bits for each print pass 2% of absent ones.
	t.filter = make([]uint64, t.size*10/64+1)
	for c := t.cursor(); c.print != noPrint; c.next() {
		t.filter[filterWord(c.print, len(t.filter))] |= filterBits(c.print)
	}
}

// filterWord and filterBits place a print in a filter. They ignore an anchor's length.
func filterWord(p uint64, words int) uint64 { return (p >> (printBits - 32)) * uint64(words) >> 32 }

func filterBits(p uint64) uint64 { return patterns[p>>sizeBits%uint64(len(patterns))] | 1<<(p>>15&63) }

// patterns are words with up to three bits set, which are quicker to look up than to make.
var patterns = func() (patterns [1024]uint64) {
	for i := range patterns {
		patterns[i] = 1<<(i&63) | 1<<((i+1+i>>6)&63) | 1<<((i+20+i>>6*5%24)&63)
	}
	return patterns
}()

func (t *table) entry(i int) uint64 { return le64(t.entries[i*entrySize:]) & printMask }

// guess returns the bounds of p's bucket and about where in it p belongs. Prints
// are spread evenly, so that is seldom more than a cache line out.
func (t *table) guess(p uint64) (start, at, end int) {
	bucket := p >> (printBits - t.shift)
	start, end = int(t.starts[bucket]), int(t.starts[bucket+1])
	share := p << (64 - printBits + t.shift) >> 32
	return start, start + int(share*uint64(end-start)>>32), end
}

// ceiling returns the least print from p on in p's bucket, or noPrint.
func (t *table) ceiling(p uint64) (found uint64, origin int) {
	start, i, end := t.guess(p)
	want := p << t.shift & printMask
	for i > start && t.entry(i-1) >= want {
		i--
	}
	for i < end && t.entry(i) < want {
		i++
	}
	if i == end {
		return noPrint, 0
	}
	return t.unpack(p>>(printBits-t.shift), i)
}

func (t *table) unpack(bucket uint64, i int) (p uint64, origin int) {
	e := t.entry(i)
	return bucket<<(printBits-t.shift) | e>>t.shift, int(e & (1<<t.shift - 1))
}

func (t *table) find(p uint64) (origin int, ok bool) {
	if filterBits(p)&^t.filter[filterWord(p, len(t.filter))] != 0 {
		return 0, false
	}
	found, origin := t.ceiling(p)
	return origin, found == p
}

// A cursor reads a table in order. After the last print it holds noPrint.
type cursor struct {
	print  uint64
	origin int
	table  *table
	bucket uint64
	at     int
}

func (t *table) cursor() cursor {
	c := cursor{table: t}
	c.next()
	return c
}

func (c *cursor) next() {
	if c.at == c.table.size {
		c.print = noPrint
		return
	}
	for c.at >= int(c.table.starts[c.bucket+1]) {
		c.bucket++
	}
	c.print, c.origin = c.table.unpack(c.bucket, c.at)
	c.at++
}

// union joins two tables, adding offset to b's origins. Where both hold a print, a's origin stands.
func union(a, b *table, offset, origins int) table {
	t := newTable(a.size+b.size, origins)
	for x, y := a.cursor(), b.cursor(); x.print != noPrint || y.print != noPrint; {
		if y.print < x.print {
			t.add(y.print, y.origin+offset)
			y.next()
			continue
		}
		if y.print == x.print {
			y.next()
		}
		t.add(x.print, x.origin)
		x.next()
	}
	t.finish()
	return t
}

// without returns t less the prints that known accepts.
func (t *table) without(known func(uint64) bool, origins int) table {
	var kept []int
	for c := t.cursor(); c.print != noPrint; c.next() {
		if !known(c.print) {
			kept = append(kept, c.at)
		}
	}
	if len(kept) == t.size {
		return *t
	}
	rest := newTable(len(kept), origins)
	for c := t.cursor(); len(kept) > 0; c.next() {
		if c.at == kept[0] {
			rest.add(c.print, c.origin)
			kept = kept[1:]
		}
	}
	rest.finish()
	return rest
}
