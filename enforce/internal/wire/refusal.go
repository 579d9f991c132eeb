package wire

import (
	"bytes"
	"io"
	"net/http"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// RetriesErrors recognises the generated clients of Anthropic and OpenAI, which
// try a request again after any error from a transport.
func RetriesErrors(req *http.Request) bool {
	return req.Header["X-Stainless-Lang"] != nil || req.Header["X-Stainless-Retry-Count"] != nil
}

// Forbid is a refusal for such a client. It obeys X-Should-Retry, and returns
// the error with which reading a body fails.
func Forbid(req *http.Request, refusal error) *http.Response {
	text, _ := canon.Marshal(map[string]any{ // strings always have a JSON form
		"type": "error", "error": map[string]any{"type": "permission_error", "message": refusal.Error()},
	})
	return &http.Response{
		Status: "403 Forbidden", StatusCode: http.StatusForbidden, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {"false"}},
		Body:          io.NopCloser(io.MultiReader(bytes.NewReader(text), failing(refusal))),
		ContentLength: -1, Request: req,
	}
}
