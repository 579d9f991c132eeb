// Package meter counts the tokens of calls to the Anthropic and OpenAI APIs,
// and to servers that copy them: what a request may cost, and what it did.
package meter

import (
	"net/http"
	"path"
	"slices"
	"strings"
)

// An api is one endpoint's way of asking.
type api struct {
	suffix string   // of the path, in lower case; a * is one segment
	marks  []string // a body has one of these keys, where other services have such a path too
	header string   // a request has this one, for the same reason

	limits []string // the keys that cap the output, the one to add first
	least  int64    // the lowest cap that it takes

	free        bool // it is sent the conversation but charges nothing
	asksUsage   bool // its streams report usage only on request
	modelInPath bool // just before the suffix
	signed      bool // a changed body would be turned down
	framed      bool // it answers with an AWS event stream
}

var (
	model     = []string{"model"}
	version   = []string{"anthropic_version"}
	maxTokens = []string{"max_tokens"}
)

var metered = []api{
	{suffix: "/messages", marks: model, limits: maxTokens, least: 1},
	{suffix: "/chat/completions", marks: []string{"messages", "model"}, limits: []string{"max_completion_tokens", "max_tokens"}, least: 1, asksUsage: true},
	{suffix: "/completions", marks: model, limits: maxTokens, least: 1, asksUsage: true},
	{suffix: "/responses", marks: []string{"model", "input", "prompt"}, limits: []string{"max_output_tokens"}, least: 16},
	{suffix: "/responses/compact", marks: model},
	{suffix: "/embeddings", marks: model},
	{suffix: "/decisions", marks: model},
	{suffix: "/messages/count_tokens", marks: model, free: true},
	{suffix: "/responses/input_tokens", marks: []string{"model", "input"}, free: true},

	// Anthropic's API on Vertex AI, and on Bedrock.
	{suffix: "/count-tokens:rawpredict", marks: model, free: true},
	{suffix: ":rawpredict", marks: version, limits: maxTokens, least: 1, modelInPath: true},
	{suffix: ":streamrawpredict", marks: version, limits: maxTokens, least: 1, modelInPath: true},
	{suffix: "/invoke", marks: version, limits: maxTokens, modelInPath: true, signed: true},
	{suffix: "/invoke-with-response-stream", marks: version, limits: maxTokens, modelInPath: true, signed: true, framed: true},
}

const anthropic = "anthropic-version"

// unmetered are the endpoints that have a model work, and report the cost late,
// in other units than tokens, or in a format that is not read here.
var unmetered = []api{
	{suffix: "/messages/batches", marks: []string{"requests"}},
	{suffix: "/complete", marks: []string{"max_tokens_to_sample"}},
	{suffix: "/sessions", header: anthropic},
	{suffix: "/sessions/*/events", header: anthropic},
	{suffix: "/deployments", header: anthropic},
	{suffix: "/deployments/*/run", header: anthropic},
	{suffix: "/deployments/*/unpause", header: anthropic},
	{suffix: "/dreams", header: anthropic},

	{suffix: "/batches", marks: []string{"input_file_id"}},
	{suffix: "/runs", marks: []string{"assistant_id", "data_source"}},
	{suffix: "/runs/*/submit_tool_outputs"},
	{suffix: "/agents/sessions"},
	{suffix: "/agents/sessions/*/events"},
	{suffix: "/agents/automations"},
	{suffix: "/agents/automations/*/invocations"},
	{suffix: "/agents/automations/*/resume"},
	{suffix: "/chatkit/sessions"},
	{suffix: "/v1/videos"},
	{suffix: "/v1/videos/edits"},
	{suffix: "/v1/videos/extensions"},
	{suffix: "/v1/videos/*/remix"},
	{suffix: "/images/generations"},
	{suffix: "/images/edits"},
	{suffix: "/images/variations"},
	{suffix: "/audio/speech"},
	{suffix: "/audio/transcriptions"},
	{suffix: "/audio/translations"},
	{suffix: "/fine_tuning/jobs"},
	{suffix: "/fine_tuning/jobs/*/resume"},
	{suffix: "/fine_tuning/alpha/graders/run"},
	{suffix: "/realtime/calls"},
	{suffix: "/realtime/calls/*/accept"},
	{suffix: "/realtime/sessions"},
	{suffix: "/realtime/client_secrets"},
	{suffix: "/realtime/translations/client_secrets"},
	{suffix: "/v1/live/sessions"},
	{suffix: "/v1/live/sessions/*/accept"},
	{suffix: "/v1/live/sessions/*/fork"},

	// Gemini, and Bedrock's own format.
	{suffix: ":generatecontent"},
	{suffix: ":streamgeneratecontent"},
	{suffix: "/converse", marks: []string{"messages"}},
	{suffix: "/converse-stream", marks: []string{"messages"}},
}

// sockets are where a model works over a WebSocket.
var sockets = []api{
	{suffix: "/v1/responses"},
	{suffix: "/v1/realtime"},
	{suffix: "/openai/realtime"},
	{suffix: "/realtime/translations"},
	{suffix: "/v1/live/sessions"},
	{suffix: "/v1/live/sessions/*/attach"},
	{suffix: "/v1/live/sessions/*/fork"},
}

// find returns the first of list that a path ends in, on whatever host, and that is meant, or nil.
func find(list []api, urlPath string, meant func(*api) bool) *api {
	urlPath = strings.ToLower(path.Clean(urlPath))
	for i := range list {
		if list[i].ends(urlPath) && meant(&list[i]) {
			return &list[i]
		}
	}
	return nil
}

func (a *api) ends(urlPath string) bool {
	before, after, wild := strings.Cut(a.suffix, "*")
	if !wild {
		return strings.HasSuffix(urlPath, a.suffix)
	}
	urlPath, ok := strings.CutSuffix(urlPath, after)
	return ok && strings.HasSuffix(urlPath[:strings.LastIndexByte(urlPath, '/')+1], before)
}

// marked reports whether a request is meant for the API, and not for another service.
func (a *api) marked(headers, body map[string]any) bool {
	return (a.header == "" || headers[a.header] != nil) &&
		(a.marks == nil || slices.ContainsFunc(a.marks, func(key string) bool { return body[key] != nil }))
}

// mentioned is marked for a body that has not been parsed, or cannot be.
func (a *api) mentioned(body string) bool {
	return slices.ContainsFunc(a.marks, func(key string) bool { return strings.Contains(body, `"`+key+`"`) })
}

// Conversation reports whether a request looks like one that repeats all that
// was said to a model.
func Conversation(req *http.Request, body string) bool {
	return strings.EqualFold(req.Method, http.MethodPost) &&
		find(metered, req.URL.Path, func(a *api) bool { return a.mentioned(body) }) != nil
}
