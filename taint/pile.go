package taint

import "slices"

const blockLen = 8 << 10

// A pile gathers prints in any order. It grows by blocks, so it is never copied.
type pile struct {
	full   [][]uint64
	last   []uint64
	recent *[8 * blockLen]uint64 // keeps most repeats out of a large pile
}

func (p *pile) size() int { return len(p.full)*blockLen + len(p.last) }

func (p *pile) add(fingerprint uint64) {
	if p.recent != nil {
		slot := &p.recent[fingerprint>>sizeBits%uint64(len(p.recent))]
		if *slot == ^fingerprint { // no print is all ones, so an empty slot matches none
			return
		}
		*slot = ^fingerprint
	}
	if len(p.last) == blockLen {
		p.full, p.last = append(p.full, p.last), make([]uint64, 0, blockLen)
		if p.recent == nil {
			p.recent = new([8 * blockLen]uint64)
		}
	}
	p.last = append(p.last, fingerprint)
}

// table empties the pile into a table with one origin. It deals the prints to
// their buckets, and then sorts each bucket where it lies.
func (p *pile) table() table {
	n, blocks := p.size(), slices.Concat(p.full, [][]uint64{p.last})
	*p = pile{}
	t := newTable(n, 1)
	low, ends := printBits-t.shift, make([]uint32, len(t.starts))
	for _, block := range blocks {
		for _, fingerprint := range block {
			ends[fingerprint>>low+1]++
		}
	}
	for i := 1; i < len(ends); i++ {
		ends[i] += ends[i-1]
	}
	for _, block := range blocks {
		for _, fingerprint := range block {
			t.put(int(ends[fingerprint>>low]), fingerprint, 0)
			ends[fingerprint>>low]++
		}
	}
	prints, at := make([]uint64, 0, 2<<bucketBits), 0
	for bucket, end := range ends {
		for prints = prints[:0]; at < int(end); at++ {
			fingerprint, _ := t.unpack(uint64(bucket), at)
			prints = append(prints, fingerprint)
		}
		slices.Sort(prints)
		for _, fingerprint := range slices.Compact(prints) {
			t.add(fingerprint, 0)
		}
	}
	if t.size < n-n/32 { // repeats have left room to give back
		return union(&t, new(table), 0, 1)
	}
	t.finish()
	return t
}
