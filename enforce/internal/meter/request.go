// Package meter counts the tokens of calls to the Anthropic and OpenAI APIs,
// and to servers that copy them: what a request may cost, and what it did.
package meter

import (
	"encoding/json"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// An API is one endpoint's way of asking.
type API struct {
	suffix string
	marks  []string // a body has one of these keys; other services have such paths too
	limits []string // the keys that cap the output, the one to add first
	least  int64    // the lowest cap that it takes
	// Free marks an endpoint that is sent the conversation but charges nothing.
	Free bool
	// asksUsage marks one whose streams report usage only on request.
	asksUsage bool
}

var apis = []API{
	{suffix: "/messages", marks: []string{"model"}, limits: []string{"max_tokens"}, least: 1},
	{suffix: "/chat/completions", marks: []string{"messages", "model"}, limits: []string{"max_completion_tokens", "max_tokens"}, least: 1, asksUsage: true},
	{suffix: "/completions", marks: []string{"model"}, limits: []string{"max_tokens"}, least: 1, asksUsage: true},
	{suffix: "/responses", marks: []string{"model", "input", "prompt"}, limits: []string{"max_output_tokens"}, least: 16},
	{suffix: "/responses/compact", marks: []string{"model"}},
	{suffix: "/embeddings", marks: []string{"model"}},
	{suffix: "/messages/count_tokens", marks: []string{"model"}, Free: true},
	{suffix: "/responses/input_tokens", marks: []string{"model", "input"}, Free: true},
}

// Find returns the API that a request may be for, on whatever host, or nil.
func Find(method, urlPath string) *API {
	if !strings.EqualFold(method, http.MethodPost) {
		return nil
	}
	urlPath = strings.ToLower(path.Clean("/" + urlPath))
	for i := range apis {
		if strings.HasSuffix(urlPath, apis[i].suffix) {
			return &apis[i]
		}
	}
	return nil
}

// Mentioned reports whether a body, not yet parsed, looks like one for the API.
func (a *API) Mentioned(body string) bool {
	for _, key := range a.marks {
		if strings.Contains(body, `"`+key+`"`) {
			return true
		}
	}
	return false
}

// A Request is what a call asks of a model.
type Request struct {
	Model string

	api      *API
	body     map[string]any
	input    int64 // estimated
	limit    int64 // on each answer; 0 if there is none
	answers  int64
	lowered  bool
	addUsage bool
}

// Parse reads a request's body. It returns nil if that is not meant for a model.
func (a *API) Parse(body map[string]any) *Request {
	marked := false
	for _, key := range a.marks {
		marked = marked || body[key] != nil
	}
	if !marked || a.Free {
		return nil
	}
	r := &Request{api: a, body: body, input: textSize(body, "")/bytesPerToken + 1}
	r.Model, _ = body["model"].(string)
	r.answers = min(max(count(body["n"]), count(body["best_of"]), 1), 1<<10)
	for _, key := range a.limits {
		r.limit = max(r.limit, count(body[key]))
	}
	return r
}

const (
	bytesPerToken = 3    // prose takes about four, code and other scripts fewer
	mediaTokens   = 1600 // an image or a file, whose size in base64 says little
	maxCount      = 1 << 40
)

func textSize(value any, key string) (size int64) {
	switch value := value.(type) {
	case string:
		if key == "data" || key == "file_data" || strings.HasSuffix(key, "url") && strings.HasPrefix(value, "data:") {
			return min(int64(len(value)), mediaTokens*bytesPerToken)
		}
		return int64(len(value))
	case []any:
		for _, item := range value {
			size += textSize(item, "")
		}
	case map[string]any:
		for key, item := range value {
			size += int64(len(key)) + textSize(item, key)
		}
	default:
		return bytesPerToken
	}
	return size
}

// count reads a number of tokens. Anything else is none.
func count(value any) int64 {
	switch n := value.(type) {
	case int64:
		return min(max(n, 0), maxCount)
	case uint64:
		return maxCount
	case float64:
		return int64(min(max(n, 0), maxCount))
	}
	return 0
}

// minThinking is the lowest budget_tokens, which must also be below max_tokens.
const minThinking = 1024

func (r *Request) thinking() (settings map[string]any, budget int64) {
	settings, _ = r.body["thinking"].(map[string]any)
	return settings, count(settings["budget_tokens"])
}

// Rewrite returns the body with the limit that [Request.Fit] chose, and asking
// for its usage. All other members keep their spelling.
func (r *Request) Rewrite(body string) (string, error) {
	options, _ := r.body["stream_options"].(map[string]any)
	r.addUsage = r.api.asksUsage && r.body["stream"] == true && options["include_usage"] != true
	if !r.lowered && !r.addUsage {
		return body, nil
	}
	fields, err := canon.Fields([]byte(strings.TrimPrefix(body, "\ufeff")))
	if err != nil {
		return "", err
	}
	set := func(key string, settings map[string]any, name string, value any) {
		fields[key], _ = canon.Marshal(canon.With(settings, map[string]any{name: value})) // it was parsed from JSON
	}
	if r.addUsage {
		set("stream_options", options, "include_usage", true)
	}
	if r.lowered {
		limit, given := json.RawMessage(strconv.FormatInt(r.limit, 10)), false
		for _, key := range r.api.limits {
			if r.body[key] != nil {
				fields[key], given = limit, true
			}
		}
		if !given {
			fields[r.api.limits[0]] = limit
		}
		if settings, budget := r.thinking(); budget >= r.limit {
			set("thinking", settings, "budget_tokens", max(r.limit/2, minThinking))
		}
	}
	text, err := canon.Marshal(fields)
	return string(text), err
}
