package meter

import (
	"net/http"
	"slices"
	"strings"
)

// unmetered are the endpoints that cost money and report it late, or in other
// units than tokens. Where other services have such a path too, the body has one of the marks.
var unmetered = []API{
	{suffix: "/messages/batches", marks: []string{"requests"}},
	{suffix: "/batches", marks: []string{"input_file_id"}},
	{suffix: "/complete", marks: []string{"max_tokens_to_sample"}},
	{suffix: "/runs", marks: []string{"assistant_id"}},
	{suffix: "/v1/videos"},
	{suffix: "/images/generations"},
	{suffix: "/images/edits"},
	{suffix: "/images/variations"},
	{suffix: "/audio/speech"},
	{suffix: "/audio/transcriptions"},
	{suffix: "/audio/translations"},
	{suffix: "/fine_tuning/jobs"},
	{suffix: "/realtime/calls"},
	{suffix: "/realtime/sessions"},
	{suffix: "/realtime/client_secrets"},
}

// Unmetered reports whether a request has a model do work that cannot be metered.
// urlPath is clean, and body is nil unless it is a JSON object.
func Unmetered(method, urlPath string, header http.Header, body map[string]any) bool {
	if method != http.MethodPost && header.Get("Upgrade") == "" {
		return false
	}
	urlPath = strings.ToLower(strings.TrimSuffix(urlPath, "/"))
	if method != http.MethodPost {
		return strings.HasSuffix(urlPath, "/v1/realtime") || strings.HasSuffix(urlPath, "/v1/responses")
	}
	return slices.ContainsFunc(unmetered, func(api API) bool {
		return strings.HasSuffix(urlPath, api.suffix) &&
			(api.marks == nil || slices.ContainsFunc(api.marks, func(key string) bool { return body[key] != nil }))
	})
}
