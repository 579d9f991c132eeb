package canon

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAPayloadThatJSONCannotHoldHasAStandIn(t *testing.T) {
	const room = maxOwnJSON - len(`{"path":"a","content":""}`)
	hashes := map[uint64]bool{}
	for text, standsIn := range map[string]bool{
		"": false, "é\x00": false, "a\xff": true, "a\xfe": true,
		strings.Repeat("x", room): false, strings.Repeat("x", room+1): true, strings.Repeat("x", room) + "y": true,
	} {
		p := Payload{Name: "content", Text: text}
		args := p.Args(map[string]any{"path": "a"})
		require.NoError(t, args.Err)
		_, parsed, err := Args(args.JSON)
		require.NoError(t, err)
		sum := Hash("t", parsed)
		assert.Equal(t, sum, Hash("t", args.Values))
		assert.False(t, hashes[sum], "other bytes are another call")
		hashes[sum] = true
		assert.Equal(t, standsIn, parsed["content_sha256"] != nil)
		p.Restore(parsed)
		assert.True(t, parsed["content"] == text) //nolint:testifylint // Equal would print it
	}
}

func TestOnlyThePayloadMayBeLargeOrNoText(t *testing.T) {
	assert.ErrorContains(t, new(Payload).Args(map[string]any{"argv": []any{"\xff"}}).Err, "UTF-8")
	assert.ErrorContains(t, new(Payload).Args(map[string]any{"env": map[string]any{"\xff": ""}}).Err, "UTF-8")
	assert.ErrorContains(t, new(Payload).Args(map[string]any{"url": strings.Repeat("x", maxOwnJSON)}).Err, "15 MiB")
}
