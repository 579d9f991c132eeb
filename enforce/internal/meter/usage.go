package meter

import (
	"github.com/quagmt/udecimal"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// usage counts tokens by what they cost. No token is in two of its fields.
type usage struct{ Input, CacheRead, CacheWrite, Output int64 }

var (
	million   = udecimal.MustFromUint64(1e6, 0)
	millionth = udecimal.MustFromUint64(1, 6)
	// perToken is the price at which a cost is the number of tokens.
	perToken = policy.Price{Unit: "tokens", Input: million, Output: million, CacheRead: million, CacheWrite: million}
)

// cost returns the usage in the price's unit.
func (u usage) cost(p policy.Price) verdict.Amount {
	return p.Input.Mul64(uint64(u.Input)).Add(p.CacheRead.Mul64(uint64(u.CacheRead))).
		Add(p.CacheWrite.Mul64(uint64(u.CacheWrite))).Add(p.Output.Mul64(uint64(u.Output))).Mul(millionth)
}

func (u usage) plus(v usage) usage {
	return usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}

// update takes counts, which are running totals.
func (u *usage) update(counts map[string]any) (found bool) {
	take := func(field *int64, keys ...string) {
		for _, key := range keys {
			switch counts[key].(type) {
			case int64, uint64, float64:
				*field, found = max(*field, count(counts[key])), true
			}
		}
	}
	take(&u.Input, "input_tokens", "prompt_tokens")
	take(&u.Output, "output_tokens", "completion_tokens")
	// OpenAI counts cached tokens within the input, and Anthropic beside it.
	for _, key := range [...]string{"input_tokens_details", "prompt_tokens_details"} {
		if details, ok := counts[key].(map[string]any); ok {
			u.CacheRead = min(count(details["cached_tokens"]), u.Input)
			u.CacheWrite = min(count(details["cache_write_tokens"]), u.Input-u.CacheRead)
			u.Input -= u.CacheRead + u.CacheWrite
			return found
		}
	}
	take(&u.CacheRead, "cache_read_input_tokens")
	take(&u.CacheWrite, "cache_creation_input_tokens")
	return found
}
