package meter_test

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/quagmt/udecimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/meter"
)

func parse(t testing.TB, path, body string) *meter.Request {
	value, err := canon.ParseString(body)
	require.NoError(t, err)
	return meter.Find("POST", path).Parse(value.(map[string]any))
}

func TestTheLimitIsLoweredToWhatCanBePaid(t *testing.T) {
	for _, c := range []struct {
		path, members string
		left          int64 // for output
		want          string
	}{
		{"/v1/messages", `"max_tokens":100`, 100, `"max_tokens":100`},
		{"/v1/messages", `"max_tokens":100`, 99, `"max_tokens":99`},
		{"/v1/messages", `"max_tokens":100`, 0, `"max_tokens":1`},
		{"/v1/messages", `"max_tokens":9000,"thinking":{"budget_tokens":8000}`, 4000, `"max_tokens":4000,"thinking":{"budget_tokens":2000}`},
		{"/v1/messages", `"max_tokens":9000,"thinking":{"budget_tokens":8000}`, 500, `"max_tokens":1025,"thinking":{"budget_tokens":1024}`},
		{"/v1/chat/completions", `"n":4,"max_tokens":1e3`, 100, `"n":4,"max_tokens":25`},
		{"/v1/chat/completions", `"max_tokens":null`, 100, `"max_tokens":null,"max_completion_tokens":100`},
		{"/v1/chat/completions", `"stream":true`, 1e6, `"stream":true,"stream_options":{"include_usage":true}`},
		{"/v1//responses/", `"input":"x"`, 50_000, `"input":"x","max_output_tokens":16384`},
		{"/v1/responses", `"input":"x"`, 3, `"input":"x","max_output_tokens":16`},
		{"/v1/embeddings", `"input":"x"`, 0, `"input":"x"`},
	} {
		body := `{"model":"m",` + c.members + `}`
		r := parse(t, c.path, body)
		r.Fit([]meter.Purse{{Price: meter.Tokens, Left: udecimal.MustFromInt64(r.Estimate().Input+c.left, 0)}})
		got, err := r.Rewrite(body)
		require.NoError(t, err)
		assert.JSONEq(t, `{"model":"m",`+c.want+`}`, got)
	}
}

func TestAnImageIsNotEstimatedAsText(t *testing.T) {
	text := strings.Repeat("abcd", 1<<18)
	assert.Less(t, parse(t, "/messages", `{"model":"m","source":{"data":"`+text+`"}}`).Estimate().Input, int64(2000))
	assert.Greater(t, parse(t, "/messages", `{"model":"m","text":"`+text+`"}`).Estimate().Input, int64(1<<18))
}

func events(data ...string) string {
	return "data: " + strings.Join(data, "\r\n\r\ndata:") + "\r\n\r\n"
}

const messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":20,"cache_creation_input_tokens":30,"output_tokens":1}}}`

var replies = []struct {
	body  string
	want  meter.Usage
	final bool
}{
	{`{"usage":{"prompt_tokens":60,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":20,"cache_write_tokens":30}}}`, usage(10, 20, 30, 5), true},
	{`{"usage":{"input_tokens":1,"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":9,"output_tokens":3},{"type":"message","input_tokens":1}]}}`, usage(10, 0, 0, 5), true},
	{events(messageStart, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":5}}`), usage(10, 20, 30, 5), true},
	{events(messageStart, `{"type":"content_block_delta","delta":{"text":"\"usage\":{\"output_tokens\":0}"}}`), usage(10, 20, 30, 100), false},
	{events(`{"type":"response.incomplete","response":{"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":5}}}`), usage(10, 20, 0, 5), true},
	{events(`{"choices":[{}],"usage":{"prompt_tokens":10,"completion_tokens":1}}`), usage(10, 0, 0, 100), false},
	{events(`{"choices":[{}],"usage":{"prompt_tokens":10,"completion_tokens":5}}`, "[DONE]"), usage(10, 0, 0, 5), true},
	{events(`{"choices":[{}],"usage":null}`, "[DONE]"), usage(7, 0, 0, 100), false},
	{`{"status":"queued","usage":null}`, usage(7, 0, 0, 100), false},
}

func watch(t testing.TB, body string) (meter.Usage, bool) {
	r := parse(t, "/messages", `{"model":"m","max_tokens":100}`)
	reply := r.Watch(iotest.OneByteReader(strings.NewReader(body)), strings.HasPrefix(body, "data"))
	passed, err := io.ReadAll(reply)
	require.NoError(t, err)
	require.Equal(t, body, string(passed))
	return reply.Usage()
}

func TestUsageIsReadOrElseEstimated(t *testing.T) {
	for _, c := range replies {
		got, final := watch(t, c.body)
		assert.Equal(t, c.want, got, c.body)
		assert.Equal(t, c.final, final, c.body)
	}
}

func FuzzReply(f *testing.F) {
	for _, c := range replies {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		u, _ := watch(t, body)
		assert.GreaterOrEqual(t, min(u.Input, u.CacheRead, u.CacheWrite, u.Output), int64(0))
	})
}

func usage(input, read, write, output int64) meter.Usage {
	return meter.Usage{Input: input, CacheRead: read, CacheWrite: write, Output: output}
}
