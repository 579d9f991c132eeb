package expr

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const word = 8 // bytes

// A stringMap is a hash table that settles a short key from its slot alone,
// without a call or a visit to the stored key's bytes. Its hash needs no secret
// seed, as only a policy adds keys.
type stringMap[T any] struct {
	slots   []slot[T] // a power of two of them, at least half of them free
	size    int
	longest int
}

type slot[T any] struct {
	head, tail uint64 // of the key; with its length, they are all of a short one
	key        string
	used       bool
	value      T
}

func (m *stringMap[T]) put(key string, v T) {
	if 2*m.size >= len(m.slots) {
		old := m.slots
		m.slots, m.size = make([]slot[T], max(2*len(old), 2)), 0
		for _, s := range old {
			if s.used {
				m.put(s.key, s.value)
			}
		}
	}
	m.longest = max(m.longest, len(key))
	_, s, head, tail := m.find(key)
	if !s.used {
		m.size++
	}
	*s = slot[T]{head, tail, key, true, v}
}

// get returns the zero T for a key that is not there.
func (m *stringMap[T]) get(key string) (v T) {
	v, _, _, _ = m.find(key)
	return v
}

// find returns the key's value, the slot that holds it or is free for it, and its
// ends. It does all the work, so that get is inlined.
func (m *stringMap[T]) find(key string) (v T, s *slot[T], head, tail uint64) {
	const golden = 0x9e3779b97f4a7c15 // spreads keys that differ little
	b, n, le := unsafe.Slice(unsafe.StringData(key), len(key)), len(key), binary.LittleEndian
	switch {
	case n > m.longest || m.slots == nil:
		return v, nil, 0, 0
	case n >= word:
		head, tail = le.Uint64(b), le.Uint64(b[n-word:])
	case n >= word/2:
		head, tail = uint64(le.Uint32(b)), uint64(le.Uint32(b[n-word/2:]))
	case n > 0:
		head, tail = uint64(b[0]), uint64(b[n/2])<<8|uint64(b[n-1])
	}
	hash := head ^ golden
	for i := word; i < n-word; i += word {
		hash = fold(hash, golden) ^ le.Uint64(b[i:])
	}
	for i := fold(hash, tail+uint64(n)+golden) * golden >> 32; ; i++ {
		s = &m.slots[i&uint64(len(m.slots)-1)]
		if (s.head^head)|(s.tail^tail)|uint64(len(s.key)^n) == 0 && (n <= 2*word || s.key == key) || !s.used {
			return s.value, s, head, tail
		}
	}
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
