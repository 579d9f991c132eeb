package taint

import (
	"slices"
	"strings"
	"sync"
)

// maxKeptRoom bounds the memory that a scanner keeps between scans.
const maxKeptRoom = 4 << 20

// A scanner holds the state of one scan.
type scanner struct {
	key    *Key
	sets   []*set // those not yet found
	traits traits
	hits   []Hit

	room    []byte // a stack of decoded texts
	digits  [24]byte
	prints  [chunkSize]uint64
	passed  [chunkSize]uint16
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
	s.plain(text)
	if depth < maxDepth {
		s.encoded(text, depth+1)
	}
}

// plain looks for content that is not encoded.
func (s *scanner) plain(text []byte) {
	for rest := text; len(rest) >= runLen; rest = rest[min(chunkStep, len(rest)):] {
		picks := s.sampler.pick(s.key, rest)
		prints := s.prints[:len(picks)]
		for i, pick := range picks {
			prints[i] = s.key.gramPrint(rest[pick:])
		}
		s.lookUp(prints)
	}
	if s.traits&hasSecret != 0 {
		for rest := text; len(rest) >= anchorLen; rest = rest[min(chunkSize, len(rest)):] {
			s.secrets(rest)
		}
	}
	if s.traits&hasTiny != 0 {
		s.tinySecrets(text)
	}
}

// lookUp takes prints in batches, so that their cache misses overlap.
func (s *scanner) lookUp(prints []uint64) {
	s.search(func(l *layer, set *set) *Origin {
		for _, i := range s.sift(&l.prints, prints) {
			if found, origin := l.prints.ceiling(prints[i]); found == prints[i] {
				return &l.origins[origin]
			}
		}
		return nil
	})
}

// sift returns the places of the prints that pass t's filter.
func (s *scanner) sift(t *table, prints []uint64) []uint16 {
	n := uint(0)
	for i, p := range prints {
		s.passed[n%chunkSize] = uint16(i)
		if t.mayHold(p) {
			n++
		}
	}
	return s.passed[:n]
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

// secrets looks for secrets that start in the first chunkSize bytes of text.
func (s *scanner) secrets(text []byte) {
	places := s.anchorPlaces(text)
	if len(places) == 0 {
		return
	}
	prints := s.prints[:len(places)]
	for i, at := range places {
		prints[i] = s.key.anchorPrint(le64(text[at:]))
	}
	s.search(func(l *layer, set *set) *Origin {
		if l.anchors.size == 0 {
			return nil
		}
		for _, i := range s.sift(&l.anchors, prints) {
			anchor, rest := prints[i], text[places[i]:]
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

// anchorPlaces returns where an anchor may start: in most text, few places have
// no space in the next anchorLen bytes.
func (s *scanner) anchorPlaces(text []byte) []uint16 {
	const ones = 0x0101010101010101
	tops := uint64(ones << 7)
	if s.traits&hasSpaced != 0 {
		tops = 0
	}
	places, n := &s.sampler.picks, uint(0)
	for at := range min(len(text)-anchorLen+1, chunkSize) {
		places[n%chunkSize] = uint16(at)
		if w := le64(text[at:]) ^ ones*' '; (w-ones)&^w&tops == 0 {
			n++
		}
	}
	return places[:n]
}

// tinySecrets looks for the rare secrets that are too short to have an anchor.
func (s *scanner) tinySecrets(text []byte) {
	for size := minSecret; size < anchorLen; size++ {
		for rest := text; len(rest) >= size; rest = rest[min(chunkSize, len(rest)):] {
			prints := s.prints[:min(len(rest)-size+1, chunkSize)]
			for i := range prints {
				prints[i] = s.key.secretPrint(rest[i : i+size])
			}
			s.lookUp(prints)
		}
	}
}
