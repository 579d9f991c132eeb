package sdktest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

// Each answer reports 100 fresh tokens, 200 from the cache and 50 of output.
const (
	message  = `{"id":"m","type":"message","role":"assistant","content":[%s],"usage":{"input_tokens":100,"cache_read_input_tokens":200,"output_tokens":%d}}`
	chatUse  = `"usage":{"prompt_tokens":300,"completion_tokens":50,"prompt_tokens_details":{"cached_tokens":200}}`
	response = `{"id":"r","output":[{"type":"message","content":[{"type":"output_text","text":"hello"}]}],` +
		`"usage":{"input_tokens":300,"input_tokens_details":{"cached_tokens":200},"output_tokens":50}}`
)

func answer(path string, stream, withUsage bool) []string {
	switch {
	case path == "/v1/messages" && stream:
		return []string{
			`{"type":"message_start","message":` + fmt.Sprintf(message, "", 1) + `}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"hello"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":50}}`,
			`{"type":"message_stop"}`,
		}
	case path == "/v1/messages":
		return []string{fmt.Sprintf(message, `{"type":"text","text":"hello"}`, 50)}
	case path == "/v1/responses" && stream:
		return []string{`{"type":"response.output_text.delta","delta":"hello"}`, `{"type":"response.completed","response":` + response + `}`}
	case path == "/v1/responses":
		return []string{response}
	case withUsage:
		return []string{`{"choices":[{"delta":{"content":"hello"}}],"usage":null}`, `{"choices":[],` + chatUse + `}`, "[DONE]"}
	case stream:
		return []string{`{"choices":[{"delta":{"content":"hello"}}]}`, "[DONE]"}
	}
	return []string{`{"choices":[{"message":{"content":"hello"}}],` + chatUse + `}`}
}

// A rig is a gate between both SDKs and a server that plays their APIs.
type rig struct {
	gate          *enforce.Gate
	ctx           context.Context
	anthropic     anthropic.Client
	openai        openai.Client
	inner         http.RoundTripper
	tries, served atomic.Int64
	limit         atomic.Int64
	drop          atomic.Bool // streams after their first event
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	r.tries.Add(1)
	return r.inner.RoundTrip(req)
}

func (r *rig) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var asked struct {
		Stream     bool
		Options    map[string]bool `json:"stream_options"`
		Tokens     int64           `json:"max_tokens"`
		Completion int64           `json:"max_completion_tokens"`
		Output     int64           `json:"max_output_tokens"`
	}
	if json.NewDecoder(req.Body).Decode(&asked) != nil || req.Header.Get("Authorization") != "Bearer the-real-key" {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	r.served.Add(1)
	r.limit.Store(asked.Tokens + asked.Completion + asked.Output)
	parts := answer(req.URL.Path, asked.Stream, asked.Options["include_usage"])
	if !asked.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, parts[0])
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, part := range parts {
		if kind, typed := strings.CutPrefix(part, `{"type":"`); typed {
			kind, _, _ = strings.Cut(kind, `"`)
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		fmt.Fprintf(w, "data: %s\n\n", part)
		if w.(http.Flusher).Flush(); r.drop.Load() {
			panic(http.ErrAbortHandler)
		}
	}
}

func newRig(t *testing.T, tokens int, more string) *rig {
	r := new(rig)
	server := httptest.NewTLSServer(r)
	t.Cleanup(server.Close)
	t.Setenv("SDK_TEST_KEY", "the-real-key")
	p, err := policy.Compile(fmt.Appendf(nil, `
name: models
default: allow
roles: {writer: {hosts: [%[1]q], credentials: [{host: %[1]q, env: SDK_TEST_KEY}]}}
budgets: [{id: tokens, unit: tokens, cap: %d, per: task}, {id: money, unit: usd, cap: 5, per: task}]
prices: {large: {input: 3, output: 15, cache_read: 0.3}}
%s`, server.Listener.Addr().String(), tokens, more))
	require.NoError(t, err)
	r.gate, err = enforce.Open(t.Context(), enforce.Config{Policy: p, Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { r.gate.Close() })
	r.ctx, _, err = r.gate.Start(t.Context(), enforce.SessionConfig{ID: "chat", Agent: "writer-1", Role: "writer"})
	require.NoError(t, err)
	r.inner = r.gate.Transport(server.Client().Transport)
	client := &http.Client{Transport: r}
	r.anthropic = anthropic.NewClient(anthropicoption.WithHTTPClient(client), anthropicoption.WithBaseURL(server.URL), anthropicoption.WithAPIKey("unused"))
	r.openai = openai.NewClient(openaioption.WithHTTPClient(client), openaioption.WithBaseURL(server.URL+"/v1"), openaioption.WithAPIKey("unused"))
	return r
}

func (r *rig) spent(t *testing.T) map[string]string {
	rows, err := r.gate.Usage(r.ctx)
	require.NoError(t, err)
	spent := map[string]string{}
	for _, row := range rows {
		spent[row.Budget] = row.Used.String()
	}
	return spent
}

func drain[T any](stream interface {
	Next() bool
	Current() T
	Err() error
	Close() error
}, textOf func(T) string,
) (text string, err error) {
	defer stream.Close()
	for stream.Next() {
		text += textOf(stream.Current())
	}
	return text, stream.Err()
}

var (
	messageParams = anthropic.MessageNewParams{
		Model: "large", MaxTokens: 2000, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"))},
	}
	chatParams     = openai.ChatCompletionNewParams{Model: "large", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hi")}}
	responseParams = responses.ResponseNewParams{Model: "large", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("hi")}}
)

var calls = map[string]func(*rig) (string, error){
	"messages": func(r *rig) (string, error) {
		m, err := r.anthropic.Messages.New(r.ctx, messageParams)
		if err != nil {
			return "", err
		}
		return m.Content[0].Text, nil
	},
	"chat": func(r *rig) (string, error) {
		c, err := r.openai.Chat.Completions.New(r.ctx, chatParams)
		if err != nil {
			return "", err
		}
		return c.Choices[0].Message.Content, nil
	},
	"responses": func(r *rig) (string, error) {
		out, err := r.openai.Responses.New(r.ctx, responseParams)
		if err != nil {
			return "", err
		}
		return out.OutputText(), nil
	},
	"messages streamed": func(r *rig) (string, error) {
		return drain(r.anthropic.Messages.NewStreaming(r.ctx, messageParams), func(e anthropic.MessageStreamEventUnion) string { return e.Delta.Text })
	},
	"chat streamed": func(r *rig) (string, error) { // would panic on the chunk of usage that it did not ask for
		return drain(r.openai.Chat.Completions.NewStreaming(r.ctx, chatParams), func(c openai.ChatCompletionChunk) string { return c.Choices[0].Delta.Content })
	},
	"responses streamed": func(r *rig) (string, error) {
		return drain(r.openai.Responses.NewStreaming(r.ctx, responseParams), func(e responses.ResponseStreamEventUnion) string { return e.Delta })
	},
}

func TestUsageIsChargedAndThenRefusedWithoutARetry(t *testing.T) {
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 350, "")
			text, err := call(r)
			require.NoError(t, err)
			assert.Equal(t, "hello", text)
			assert.InDelta(t, 330, r.limit.Load(), 19)
			assert.Equal(t, map[string]string{"tokens": "350", "money": "0.00111"}, r.spent(t))

			_, err = call(r)
			var refusal *enforce.Refusal
			require.ErrorAs(t, err, &refusal)
			assert.Equal(t, "budget:tokens", refusal.Rule)
			assert.EqualValues(t, 2, r.tries.Load())
			assert.EqualValues(t, 1, r.served.Load())
		})
	}
}

func TestAHeldCallRunsOnceItIsApproved(t *testing.T) {
	for name, call := range calls {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 10000, "rules: [{id: ask, verdict: escalate}]")
			_, err := call(r)
			var refusal *enforce.Refusal
			require.ErrorAs(t, err, &refusal)
			_, err = r.gate.Inbox().Approve(r.ctx, refusal.ID, nil)
			require.NoError(t, err)
			_, err = call(r)
			require.NoError(t, err)
			assert.EqualValues(t, 2, r.tries.Load())
			assert.Equal(t, "350", r.spent(t)["tokens"])
		})
	}
}

func TestADroppedStreamIsCharged(t *testing.T) {
	for name, want := range map[string]float64{"messages streamed": 1280, "chat streamed": 1000, "responses streamed": 1000} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1000, "")
			r.drop.Store(true)
			_, err := calls[name](r)
			require.Error(t, err)
			used, err := json.Number(r.spent(t)["tokens"]).Float64()
			require.NoError(t, err)
			assert.InDelta(t, want, used, 20)
		})
	}
}
