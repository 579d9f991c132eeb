package taint

import (
	"slices"
	"strings"
)

// An Index holds the fingerprints of labelled content, in about 0.95 bytes for
// each byte of text and up to 17 for each short secret. It is immutable, so it is
// safe for concurrent use, and indexes made from one another share memory.
// The zero value is empty.
type Index struct {
	key  *Key
	sets []set // sorted by label
}

// A set is the fingerprints under one label. Each layer is several times the
// size of the next, so that there are few to search, and adding content rarely
// rewrites much.
type set struct {
	label  string
	traits traits
	layers []*layer
}

type layer struct {
	prints  table // of grams and of whole secrets
	anchors table
	origins []Origin
}

// traits name the kinds of content in a set. A scan skips the work for the rest.
type traits uint8

const (
	hasSecret traits = 1 << iota
	hasSpaced        // a secret with a space in it
	hasTiny          // a secret shorter than an anchor
	hasBinary        // bytes that are not text, or a secret that is not ASCII
)

const (
	layerRatio = 16
	smallLayer = 2048 // prints; merging so few costs less than searching twice
)

// Empty reports whether x holds no fingerprint.
func (x Index) Empty() bool { return len(x.sets) == 0 }

// Only returns the part of x that has the label.
func (x Index) Only(label string) Index {
	if i, ok := x.find(label); ok {
		return Index{x.key, x.sets[i : i+1 : i+1]}
	}
	return Index{}
}

// Drop returns x without the label and its fingerprints.
func (x Index) Drop(label string) Index {
	if i, ok := x.find(label); ok {
		x.sets = slices.Concat(x.sets[:i], x.sets[i+1:])
	}
	return x
}

// Merge returns an index of all that x and y hold. Over many calls, its cost
// follows the size of y. It panics if they have different keys.
func (x Index) Merge(y Index) Index {
	if !x.comparable(y) {
		if x.Empty() {
			return y
		}
		return x
	}
	x.sets = slices.Clone(x.sets)
	for _, add := range y.sets {
		i, ok := x.find(add.label)
		if !ok {
			x.sets = slices.Insert(x.sets, i, add)
			continue
		}
		s := &x.sets[i]
		s.traits |= add.traits
		for _, l := range add.layers {
			if !slices.Contains(s.layers, l) {
				s.layers = stack(s.layers, l)
			}
		}
	}
	return x
}

// Minus returns what x would add to y. The result is complete only when merged
// with y. Minus panics if they have different keys.
func (x Index) Minus(y Index) Index {
	if !x.comparable(y) {
		return x
	}
	rest := Index{key: x.key}
	for _, s := range x.sets {
		if i, ok := y.find(s.label); ok {
			s = s.minus(&y.sets[i])
		}
		if len(s.layers) > 0 {
			rest.sets = append(rest.sets, s)
		}
	}
	return rest
}

// comparable reports whether both indexes hold something.
func (x Index) comparable(y Index) bool {
	if x.Empty() || y.Empty() {
		return false
	}
	if x.key.seed != y.key.seed {
		panic("taint: the indexes have different keys")
	}
	return true
}

func (x Index) find(label string) (int, bool) {
	return slices.BinarySearchFunc(x.sets, label, func(s set, label string) int { return strings.Compare(s.label, label) })
}

// stack returns layers with top added, merged as far as their sizes ask.
func stack(layers []*layer, top *layer) []*layer {
	for len(layers) > 0 {
		below := layers[len(layers)-1]
		if below.prints.size > max(layerRatio*top.prints.size, smallLayer) {
			break
		}
		origins := slices.Concat(below.origins, top.origins)
		top = &layer{
			prints:  union(&below.prints, &top.prints, len(below.origins), len(origins)),
			anchors: union(&below.anchors, &top.anchors, 0, 1),
			origins: origins,
		}
		layers = layers[:len(layers)-1]
	}
	return append(slices.Clip(layers), top)
}

func (s set) minus(old *set) set {
	rest := set{label: s.label, traits: s.traits}
	for _, l := range s.layers {
		if slices.Contains(old.layers, l) {
			continue
		}
		prints := l.prints.without(func(p uint64) bool { return old.origin(p) != nil }, len(l.origins))
		if prints.size > 0 {
			rest.layers = append(rest.layers, &layer{prints, l.anchors.without(old.hasAnchor, 1), l.origins})
		}
	}
	return rest
}

// origin returns where a print came from, or nil if s does not hold it.
func (s *set) origin(p uint64) *Origin {
	for _, l := range s.layers {
		if i, ok := l.prints.find(p); ok {
			return &l.origins[i]
		}
	}
	return nil
}

func (s *set) hasAnchor(p uint64) bool {
	return slices.ContainsFunc(s.layers, func(l *layer) bool {
		_, ok := l.anchors.find(p)
		return ok
	})
}
