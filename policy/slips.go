package policy

import (
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/stilegate/stilegate/policy/internal/strict"
)

// isSlip leaves out short names, pairs such as get_x and set_x, and names whose
// digits differ: v1 and v2 are both meant.
func isSlip(name, other string) bool {
	if strings.EqualFold(name, other) {
		return name != other
	}
	return min(len(name), len(other)) > 3 && name[1:] != other[1:] && digitsOf(name) == digitsOf(other) && strict.Distance(name, other) == 1
}

func digitsOf(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, name)
}

// neighbours finds the names that may be a slip away from another.
type neighbours struct {
	names []string
	keys  []uint64 // sorted slip keys, each with the index of its name in the low bits
}

const nameBits = 1<<24 - 1 // a policy has fewer names than bytes

// neighboursOf holds the names that have at least some weight.
func neighboursOf(weight map[string]int, least int) *neighbours {
	n := new(neighbours)
	for name, w := range weight {
		if w >= least {
			for key := range slipKeys(name) {
				n.keys = append(n.keys, key|uint64(len(n.names)))
			}
			n.names = append(n.names, name)
		}
	}
	slices.Sort(n.keys)
	return n
}

func (n *neighbours) near(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key := range slipKeys(name) {
			for i, _ := slices.BinarySearch(n.keys, key); i < len(n.keys) && n.keys[i]&^nameBits == key; i++ {
				if other := n.names[n.keys[i]&nameBits]; other != name && !yield(other) {
					return
				}
			}
		}
	}
}

var slipSeed = maphash.MakeSeed()

// slipKeys yields hashes of which two names share one if they are a slip apart.
func slipKeys(name string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if len(name) > maxWord {
			return
		}
		key, lower := append(make([]byte, 0, 2*maxWord), digitsOf(name)...), strings.ToLower(name)
		for i := range len(lower) + 1 { // without each byte in turn, and then whole
			if !yield(maphash.Bytes(slipSeed, append(append(key, lower[:i]...), lower[min(i+1, len(lower)):]...)) &^ nameBits) {
				return
			}
		}
	}
}
