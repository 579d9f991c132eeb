package wire

import (
	"maps"
	"net/http"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// headerValues returns all that a request says besides its first line and its
// body, by lower-case name. A value is a string, or a list of several.
func headerValues(req *http.Request) map[string]any {
	all := make(map[string]any, len(req.Header))
	add := func(name, value string) {
		switch earlier := all[name].(type) {
		case nil:
			all[name] = value
		case string:
			all[name] = []any{earlier, value}
		case []any:
			all[name] = append(earlier, value)
		}
	}
	for _, header := range [...]http.Header{req.Header, req.Trailer} {
		for name, values := range header {
			for _, value := range values {
				add(strings.ToLower(name), value)
			}
		}
	}
	if req.Host != "" && req.Host != req.URL.Host && all["host"] != req.Host {
		add("host", req.Host)
	}
	return all
}

const websocketKey = "sec-websocket-key"

// perAttempt are the headers that clients make anew each time they try a request.
var perAttempt = map[string]bool{
	"x-stainless-retry-count": true, "x-stainless-timeout": true, "idempotency-key": true, "x-idempotency-key": true,
	"x-request-id": true, "x-client-request-id": true, "x-correlation-id": true, "traceparent": true, "tracestate": true,
	"amz-sdk-invocation-id": true, "amz-sdk-request": true, websocketKey: true,
}

// Steady returns the arguments of a request without what differs between tries of it.
func Steady(args map[string]any) map[string]any {
	headers, ok := args["headers"].(map[string]any)
	if !ok {
		return args
	}
	headers = maps.Clone(headers)
	maps.DeleteFunc(headers, func(name string, _ any) bool { return perAttempt[strings.ToLower(name)] })
	return canon.With(args, map[string]any{"headers": headers})
}
