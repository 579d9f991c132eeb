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

	chunkStep = 8 * mers // windows in a chunk, so that every place fits in a byte
)

// A sampler picks grams from a text, a chunk at a time. Its loops have no branch
// that depends on the text: mispredictions would cost more than all the rest.
type sampler struct {
	text   [256 + 8]byte
	ranks  [256]uint64 // of each mer; then the least from there to the end of its block
	least  [256]uint8  // by window, the place of its least mer
	latest [256]uint8  // by place, the last window whose least mer is there
	picks  [256]uint8
}

// pick returns where the grams start that the first chunkStep windows of text
// pick. text has at least runLen bytes.
func (s *sampler) pick(k *Key, text []byte) []uint8 {
	windows := uint(min(len(text)-runLen+1, chunkStep))
	copy(s.text[:], text[:windows+runLen-1])
	scale := k.seed[0] << 8 // drops the byte after a mer
	least := ^uint64(0)
	for place := mers - 1; place >= 0; place-- {
		least = min(least, s.rank(uint(place), scale))
		s.ranks[place] = least
	}
	for start := uint(0); start < windows; start += mers {
		s.slide(start, min(start+mers, windows), scale)
	}

	// A window picks the gram at its least mer, or if that is past its last gram, grams before.
	var n uint8
	last := ^uint(0)
	for window := uint(0); window < windows; {
		place := uint(s.least[uint8(window)])
		next := uint(s.latest[place]) + 1
		first, second := window+min(place-window, place-window-grams), next-1+min(place-next+1, place-next+1-grams)
		s.picks[n] = uint8(first)
		n += differ(first, last)
		s.picks[n] = uint8(second)
		n += differ(second, first)
		window, last = next, second
	}
	return s.picks[:n]
}

// pickOf returns where the gram starts that one window of the last chunk picked.
func (s *sampler) pickOf(window int) uint8 {
	return uint8(window) + (s.least[window]-uint8(window))%grams
}

// rank orders mers at random. Its low byte is the place, which gives a tie to the first.
func (s *sampler) rank(place uint, scale uint64) uint64 {
	return le64((*[8]byte)(s.text[place:])[:])*scale | uint64(place)
}

// slide finds the least mer of each window that starts in one block of mers. Such
// a window is the end of that block and the start of the next.
func (s *sampler) slide(start, end uint, scale uint64) {
	if end > chunkStep {
		panic("taint: past the chunk") // spares the loops their bounds checks
	}
	prefix, window := ^uint64(0), start
	step := func(window uint) {
		place := uint8(min(prefix, s.ranks[window]))
		s.least[window], s.latest[place] = place, uint8(window)
		rank := s.rank(window+mers, scale)
		s.ranks[window+mers], prefix = rank, min(prefix, rank)
	}
	// Two at a time saves a twentieth of a scan.
	for ; window < end-1 && window < chunkStep-1; window += 2 {
		step(window)
		step(window + 1)
	}
	if window < end {
		step(window)
	}
	if end-start < mers {
		return
	}
	next := (*[mers]uint64)(s.ranks[end:])
	suffix := ^uint64(0)
	for i := mers - 1; i > 0; i -= 2 {
		suffix = min(suffix, next[i])
		next[i] = suffix
		suffix = min(suffix, next[i-1])
		next[i-1] = suffix
	}
}

func differ(a, b uint) (one uint8) {
	if a != b {
		one = 1
	}
	return one
}
