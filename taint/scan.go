package taint

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
)

const (
	maxKeptRoom = 4 << 20 // bounds the memory that a scanner keeps between scans
	batchSize   = 512     // prints are looked up in batches, so that their cache misses overlap
)

// A scanner holds the state of one scan.
type scanner struct {
	key    *Key
	sets   []*set // those not yet found
	traits traits
	hits   []Hit

	room    []byte // a stack of decoded texts
	digits  [24]byte
	prints  [batchSize]uint64
	places  [batchSize]int // of prints in the text
	words   [batchSize]uint64
	passed  [batchSize]uint16
	sampler sampler
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// Scan returns a hit for each label whose content v carries, sorted by label.
// Where v carries content from several calls, the hit names one of them.
// Scan takes time in proportion to v, and allocates nothing if it finds nothing.
func (x Index) Scan(v any) []Hit {
	if x.Empty() {
		return nil
	}
	s := scanners.Get().(*scanner)
	s.key, s.traits, s.sets = x.key, 0, s.sets[:0]
	for i := range x.sets {
		s.sets = append(s.sets, &x.sets[i])
		s.traits |= x.sets[i].traits
	}
	s.value(v)
	hits := s.hits
	if len(hits) > 1 {
		slices.SortFunc(hits, func(a, b Hit) int { return strings.Compare(a.Label, b.Label) })
	}
	s.hits = nil
	clear(s.sets)
	if cap(s.room) > maxKeptRoom {
		s.room = nil
	}
	scanners.Put(s)
	return hits
}

func (s *scanner) value(v any) {
	switch v := v.(type) {
	case map[string]any:
		for key, item := range v {
			s.text(bytesOf(key), 0)
			s.value(item)
		}
	case []any:
		for _, item := range v {
			s.value(item)
		}
	default:
		s.text(textOf(v, s.digits[:0]), 0)
	}
}

// text scans a text that lay under depth layers of encoding.
func (s *scanner) text(text []byte, depth int) {
	if len(text) < minSecret || len(s.sets) == 0 {
		return
	}
	s.runs(text)
	s.secrets(text)
	if depth < maxDepth {
		s.encoded(text, depth+1)
	}
}

// runs looks for runs of content that are not encoded.
func (s *scanner) runs(text []byte) {
	n := uint(0)
	for at := 0; at+runLen <= len(text); {
		for _, pick := range s.sampler.pick(s.key, text[at:]) {
			i := at + int(pick)
			s.prints[n%batchSize], s.places[n%batchSize] = s.key.gramPrint(text[i:]), i
			n++
		}
		if at += chunkStep; at+runLen > len(text) || n+chunkStep > batchSize {
			s.lookUp(text, s.prints[:n])
			n = 0
		}
	}
}

// lookUp looks for prints. If they are of grams, text is where s.places points.
func (s *scanner) lookUp(text []byte, prints []uint64) {
	s.search(func(l *layer, set *set) *Origin {
		next := 0 // the first place not yet tried
		for _, i := range s.sift(&l.prints, prints) {
			switch found, origin := l.prints.ceiling(prints[i]); found {
			case prints[i]:
				return &l.origins[origin]
			case prints[i] | weakGram:
				for next = max(next, s.places[i]-grams+1); next < s.places[i]+grams && next+gramLen <= len(text); next++ {
					origin := set.origin(s.key.gramPrint(text[next:]))
					if origin == nil && next+runLen <= len(text) {
						origin = set.origin(s.key.windowPrint(text[next:]))
					}
					if origin != nil {
						return origin
					}
				}
			}
		}
		return nil
	})
}

// sift returns the places of the prints that pass t's filter.
func (s *scanner) sift(t *table, prints []uint64) []uint16 {
	// The loads have a loop of their own, so that many are under way at once.
	words, filter := s.words[:len(prints)], t.filter
	for i, p := range prints {
		words[i] = filter[filterWord(p, len(filter))]
	}
	passed := s.passed[:0]
	for i, p := range prints {
		if filterBits(p)&^words[i] == 0 {
			passed = append(passed, uint16(i))
		}
	}
	// Touch the entries that will be read next, so that their cache misses overlap too.
	for _, i := range passed {
		_, at, _ := t.guess(prints[i])
		words[i] = uint64(t.entries[at*entrySize])
	}
	return passed
}

// search asks of each layer, until a set is found, whether the text has its content.
func (s *scanner) search(in func(*layer, *set) *Origin) {
	for i := len(s.sets) - 1; i >= 0; i-- {
		set := s.sets[i]
		for _, l := range set.layers {
			if origin := in(l, set); origin != nil {
				s.hits = append(s.hits, Hit{set.label, *origin})
				s.sets = slices.Delete(s.sets, i, i+1)
				break
			}
		}
	}
}

// secrets looks for whole secrets that are not encoded.
func (s *scanner) secrets(text []byte) {
	if s.traits&hasTiny != 0 {
		s.tinySecrets(text)
	}
	if s.traits&hasSecret == 0 {
		return
	}
	const step = blockSize - anchorLen + 1
	n := uint(0)
	for rest := text; len(rest) >= anchorLen; {
		starts := uint64(1)<<min(step, uint(len(rest)-anchorLen+1)) - 1
		if s.traits&hasSpaced == 0 {
			starts = runsOf8(solidMask(rest))
		}
		for ; starts != 0; starts &= starts - 1 {
			i := bits.TrailingZeros64(starts)
			s.prints[n%batchSize], s.places[n%batchSize] = s.key.anchorPrint(le64(rest[i:i+anchorLen:i+anchorLen])), len(text)-len(rest)+i
			n++
		}
		rest = rest[min(step, len(rest)):]
		if n+step > batchSize || n > 0 && len(rest) < anchorLen {
			s.lookUpAnchors(text, s.prints[:n])
			n = 0
		}
	}
}

func (s *scanner) lookUpAnchors(text []byte, prints []uint64) {
	s.search(func(l *layer, set *set) *Origin {
		if l.anchors.size == 0 {
			return nil
		}
		for _, i := range s.sift(&l.anchors, prints) {
			anchor, rest := prints[i], text[s.places[i]:]
			for size := uint64(0); size < maxSecret; {
				found, _ := l.anchors.ceiling(anchor + size + 1)
				if size = found - anchor; size > uint64(min(maxSecret, len(rest))) {
					break
				}
				if origin := set.origin(s.key.secretPrint(rest[:size])); origin != nil {
					return origin
				}
			}
		}
		return nil
	})
}

// tinySecrets looks for the rare secrets that are too short to have an anchor.
func (s *scanner) tinySecrets(text []byte) {
	var word uint64 // the bytes from i on
	n := uint(0)
	for i := len(text) - 1; i >= 0; i-- {
		if word = word<<8 | uint64(text[i]); i > len(text)-minSecret {
			continue
		}
		s.prints[n%batchSize], s.prints[(n+1)%batchSize] = s.key.tinyPrint(word, minSecret), s.key.tinyPrint(word, minSecret+1)
		if n += 2; n == batchSize || i == 0 {
			s.lookUp(nil, s.prints[:n])
			n = 0
		}
	}
}
