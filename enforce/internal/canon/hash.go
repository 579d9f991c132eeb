package canon

import (
	"math"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/verdict"
)

// Hash identifies a call whatever the order of its keys or the spelling of its
// strings and numbers. It is the same in every process, and is no secret.
func Hash(tool string, args map[string]any) uint64 {
	return mix(xxhash.Sum64String(tool), hash(args))
}

func hash(value any) uint64 {
	switch v := value.(type) {
	case string:
		return xxhash.Sum64String(v)
	case verdict.Unknown:
		return mix(1, xxhash.Sum64String(v.Text))
	case int64:
		return mix(2, uint64(v))
	case uint64:
		return mix(3, v)
	case float64:
		if n := int64(v); float64(n) == v {
			return hash(n)
		}
		return mix(4, math.Float64bits(v))
	case bool:
		if v {
			return 5
		}
		return 6
	case []any:
		sum := uint64(7)
		for _, item := range v {
			sum = mix(sum, hash(item))
		}
		return sum
	case map[string]any:
		sum := uint64(8)
		for key, item := range v {
			sum += mix(xxhash.Sum64String(key), hash(item))
		}
		return sum
	}
	return 0
}

// mix joins two hashes so that their order matters.
func mix(a, b uint64) uint64 {
	x := (a*0x9e3779b97f4a7c15 ^ b) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>32) * 0x94d049bb133111eb
	return x ^ x>>29
}
