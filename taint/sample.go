package taint

// Runs are found by mod-minimizer sampling (Groot Koerkamp and Pibiri, 2024).
// Every window of runLen bytes picks one of its grams by its own bytes alone, so
// two texts that share a window pick the same gram. Neighbouring windows mostly
// agree, and only about one gram in nine is stored or looked up.
const (
	runLen  = 32
	gramLen = 20
	grams   = runLen - gramLen + 1 // in a window
	merLen  = gramLen - grams      // windows compare their substrings of this length
	mers    = runLen - merLen + 1  // in a window

	placeBits = 9
	chunkSize = 1 << placeBits
	chunkStep = 17 * mers // windows in a chunk
)

// A sampler picks grams from a text, a chunk at a time.
type sampler struct {
	text   [chunkSize + 8]byte
	picks  [chunkSize]uint16
	suffix [mers]uint64 // the least rank from each place to the end of the last block
	ranks  [mers]uint64
}

// pick returns where the grams start that the first chunkStep windows of text
// pick. text has at least runLen bytes.
func (s *sampler) pick(k *Key, text []byte) []uint16 {
	windows := min(len(text)-runLen+1, chunkStep)
	copy(s.text[:], text[:windows+runLen-1])
	scale := k.seed[0] << (64 - 8*merLen) // drops the bytes after a mer
	s.rank(0, scale)
	n, last := uint(0), uint64(chunkSize)
	for start := 0; start < windows; start += mers {
		// A window is the end of one block of mers and the start of the next.
		least := ^uint64(0)
		for i := mers - 1; i >= 0; i-- {
			least = min(least, s.ranks[i])
			s.suffix[i] = least
		}
		s.rank(start+mers, scale)
		n, last = s.slide(uint64(start), min(mers, windows-start), n, last)
	}
	return s.picks[:n]
}

// rank orders a block of mers at random. The low bits hold the place, which
// also gives a tie to the first.
func (s *sampler) rank(start int, scale uint64) {
	text := (*[mers + 7]byte)(s.text[start:])
	for i := range mers {
		s.ranks[i] = le64(text[i:])*scale&^(chunkSize-1) | uint64(start+i)
	}
}

// slide adds the picks of count windows from start. It has no branch that
// depends on the text: mispredictions would cost more than all the rest.
func (s *sampler) slide(start uint64, count int, n uint, last uint64) (uint, uint64) {
	prefix := ^uint64(0)
	for i := range min(count, mers) {
		place := min(prefix, s.suffix[i]) & (chunkSize - 1)
		prefix = min(prefix, s.ranks[i])
		place = start + min(place-start, place-start-grams)
		s.picks[n%chunkSize] = uint16(place)
		n += uint(((place ^ last) + chunkSize*2 - 1) >> (placeBits + 1))
		last = place
		start++
	}
	return n, last
}
