package meter

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/quagmt/udecimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

var priced, _ = policy.Compile([]byte(`{name: test, prices: {"*claude-*": {input: 1e6, output: 2e6}}}`))

func read(t testing.TB, method, path, body string, headers map[string]any) *Request {
	call, err := new(canon.Resolver).Expand(verdict.HTTP, map[string]any{"method": method, "url": "https://example.com" + path, "body": body, "headers": headers})
	require.NoError(t, err)
	return Read(call.Steps[0].Request, body, priced)
}

func parse(t testing.TB, path, body string) *Request { return read(t, "POST", path, body, nil) }

// reserve returns the body to send and the tokens to reserve, if that many are left for output.
func reserve(t *testing.T, r *Request, body string, left int64) (string, verdict.Amount) {
	charge := &verdict.Charge{Budget: &verdict.Budget{Unit: "tokens"}}
	body, err := r.Reserve([]Purse{{charge, udecimal.MustFromInt64(r.input+left, 0)}}, body)
	require.NoError(t, err)
	return body, charge.Amount
}

func TestWhichEndpointsPassABudgetInTokens(t *testing.T) {
	fate := func(r *Request) string {
		if r == nil {
			return "ignored"
		}
		counts, err := r.Counts("tokens")
		require.True(t, counts)
		counts, _ = r.Counts("parcels")
		require.False(t, counts)
		return map[bool]string{true: "metered", false: "refused"}[err == nil]
	}
	claude := map[string]any{"Anthropic-Version": "2023-06-01"}
	for _, c := range []struct {
		path, body string
		headers    map[string]any
		want       string
	}{
		{"/v1/decisions", `{"model":"m"}`, nil, "metered"},
		{"/v1/messages", `{"model":"m",}`, nil, "refused"},
		{"/v1/messages", `{"text":"hello"}`, nil, "ignored"},
		{"/v1/messages/count_tokens", `{"model":"m"}`, nil, "ignored"},
		{"/models/count-tokens:rawPredict", `{"model":"m","anthropic_version":"v"}`, nil, "ignored"},
		{"/v1/sessions/s1/events", `{}`, claude, "refused"},
		{"/v1/sessions/s1/events", `{}`, nil, "ignored"},
		{"/v1/sessions/s1/archive", `{}`, claude, "ignored"},
		{"/v1/agents/sessions/s1/events/", `{}`, nil, "refused"},
		{"/v1/threads/t/runs/r/submit_tool_outputs", `{}`, nil, "refused"},
		{"/v1/batches", `{"input_file_id":"f",}`, nil, "refused"},
		{"/v1beta/models/g:generateContent", `{}`, nil, "refused"},
		{"/functions/resize/invoke", `{"width":3}`, nil, "ignored"},
	} {
		assert.Equal(t, c.want, fate(read(t, "POST", c.path, c.body, c.headers)), c.path)
	}
	assert.Equal(t, "refused", fate(read(t, "GET", "/v1/live/sessions/s/attach", "", map[string]any{"Upgrade": "websocket"})))
	assert.Equal(t, "ignored", fate(read(t, "GET", "/v1/responses", "", nil)))
}

func frames(events ...string) string {
	var all []byte
	for _, event := range events {
		payload, _ := json.Marshal(map[string][]byte{"bytes": []byte(event)})
		const headers = "\x0b:event-type\x07\x00\x05chunk"
		all = binary.BigEndian.AppendUint32(all, uint32(16+len(headers)+len(payload)))
		all = binary.BigEndian.AppendUint32(all, uint32(len(headers)))
		all = slices.Concat(all, []byte("crc."+headers), payload, []byte("crc."))
	}
	return string(all)
}

func TestClaudeIsMeteredOnOtherClouds(t *testing.T) {
	const body = `{"anthropic_version":"v","max_tokens":100}`
	const whole, last = `{"usage":{"input_tokens":60,"output_tokens":5}}`, `{"type":"message_delta","usage":{"output_tokens":5}}`
	for _, c := range []struct {
		path, reply string
		limit       int64
	}{
		{"/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1:rawPredict", whole, 50},
		{"/v1/projects/p/locations/l/publishers/anthropic/models/claude-x@1:streamRawPredict", events(messageStart, last), 50},
		{"/model/us.anthropic.claude-x:0/invoke", whole, 100},
		{"/model/arn:aws:bedrock:r:1:inference-profile%2Fus.anthropic.claude-x/invoke-with-response-stream", frames(messageStart, last), 100},
	} {
		r := parse(t, c.path, body)
		sent, reserved := reserve(t, r, body, 50)
		assert.Equal(t, c.limit == 100, sent == body, "a signed body stays as it is")
		assert.Equal(t, udecimal.MustFromInt64(r.input+c.limit, 0).String(), reserved.String())
		watch(t, r, c.reply)
		costs := maps.Collect(r.Costs)
		assert.Equal(t, []string{"65", "70"}, []string{costs["tokens"].String(), costs["usd"].String()}, c.path)
	}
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
		{"/v1/responses", `"input":"x"`, 128_000, `"input":"x"`},
		{"/v1/responses", `"input":"x"`, 127_999, `"input":"x","max_output_tokens":16384`},
		{"/v1/responses", `"input":"x"`, 16_383, `"input":"x","max_output_tokens":16383`},
		{"/v1/responses", `"input":"x"`, 3, `"input":"x","max_output_tokens":16`},
		{"/v1/embeddings", `"input":"x"`, 0, `"input":"x"`},
	} {
		body := `{"model":"m",` + c.members + `}`
		got, _ := reserve(t, parse(t, c.path, body), body, c.left)
		assert.JSONEq(t, `{"model":"m",`+c.want+`}`, got)
	}
}

func TestAnImageIsNotEstimatedAsText(t *testing.T) {
	text := strings.Repeat("abcd", 1<<18)
	assert.Less(t, parse(t, "/messages", `{"model":"m","source":{"data":"`+text+`"}}`).input, int64(2000))
	assert.Greater(t, parse(t, "/messages", `{"model":"m","text":"`+text+`"}`).input, int64(1<<18))

	tokens := func(size int) int64 {
		return parse(t, "/messages", `{"model":"m","source":{"data":"`+text[:size]+`"}}`).input
	}
	for size, want := range map[int]int64{3 * 1599: 1599, 3 * 1600: 1600, 3 * 1601: 1600} {
		assert.Equal(t, want, tokens(size)-tokens(0))
	}
}

func events(data ...string) string {
	return "data: " + strings.Join(data, "\r\n\r\ndata:") + "\r\n\r\n"
}

const messageStart = `{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":20,"cache_creation_input_tokens":30,"output_tokens":1}}}`

var replies = []struct {
	body  string
	want  usage
	final bool
}{
	{`{"usage":{"prompt_tokens":60,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":20,"cache_write_tokens":30}}}`, usage{10, 20, 30, 5}, true},
	{`{"usage":{"input_tokens":1,"output_tokens":2,"iterations":[{"type":"compaction","input_tokens":9,"output_tokens":3},{"type":"message","input_tokens":1}]}}`, usage{10, 0, 0, 5}, true},
	{events(messageStart, `{"type":"message_delta","usage":{"input_tokens":null,"output_tokens":5}}`), usage{10, 20, 30, 5}, true},
	{events(messageStart, `{"type":"content_block_delta","delta":{"text":"\"usage\":{\"output_tokens\":0}"}}`), usage{10, 20, 30, 100}, false},
	{events(`{"type":"response.incomplete","response":{"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":5}}}`), usage{10, 20, 0, 5}, true},
	{events(`{"choices":[{}],"usage":{"prompt_tokens":10,"completion_tokens":1}}`), usage{10, 0, 0, 100}, false},
	{events(`{"choices":[{}],"usage":{"prompt_tokens":10,"completion_tokens":5}}`, "[DONE]"), usage{10, 0, 0, 5}, true},
	{events(`{"choices":[{}],"usage":null}`, "[DONE]"), usage{7, 0, 0, 100}, false},
	{`{"status":"queued","usage":null}`, usage{7, 0, 0, 100}, false},
}

func watch(t testing.TB, r *Request, body string) (usage, bool) {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
	if strings.HasPrefix(body, "data") {
		resp.Header.Set("Content-Type", "text/event-stream")
	}
	passed, err := io.ReadAll(r.Watch(resp, iotest.OneByteReader(strings.NewReader(body))))
	require.NoError(t, err)
	require.Equal(t, body, string(passed))
	return r.reply.used()
}

const question = `{"model":"m","max_tokens":100}`

func TestUsageIsReadOrElseEstimated(t *testing.T) {
	for _, c := range replies {
		got, final := watch(t, parse(t, "/messages", question), c.body)
		assert.Equal(t, c.want, got, c.body)
		assert.Equal(t, c.final, final, c.body)
	}
}

// FuzzReply holds the two kinds of stream to each other, and reads any bytes as each kind of reply.
func FuzzReply(f *testing.F) {
	for _, c := range replies {
		f.Add(c.body)
	}
	f.Add(messageStart)
	f.Add(frames(messageStart))
	f.Fuzz(func(t *testing.T, body string) {
		direct := func(body string) usage {
			u, _ := watch(t, parse(t, "/messages", `{"model":"m","anthropic_version":""}`), body)
			return u
		}
		framed := func(body string) usage {
			u, _ := watch(t, parse(t, "/m/invoke-with-response-stream", `{"model":"m","anthropic_version":""}`), body)
			return u
		}
		for _, u := range []usage{direct(body), framed(body)} {
			require.GreaterOrEqual(t, min(u.Input, u.CacheRead, u.CacheWrite, u.Output), int64(0))
		}
		if event := strings.TrimSpace(body); !strings.Contains(event, "\n") {
			require.Equal(t, direct(events(event)), framed(frames(event)))
		}
	})
}
