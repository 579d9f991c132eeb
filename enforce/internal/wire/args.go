package wire

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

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

// members are the arguments of a request, in the order in which they are written.
var members = [...]string{"method", "url", "headers", "body_sha256", "body"}

func appendArgs(b []byte, args map[string]any) []byte {
	separator := byte('{')
	for _, name := range members {
		if value, given := args[name]; given {
			b = append(append(append(b, separator, '"'), name...), '"', ':')
			b, _ = canon.AppendJSON(b, value) // strings always have a JSON form
			separator = ','
		}
	}
	return append(b, '}')
}

// isText reports whether the method and the headers of a request are UTF-8.
// If not, their JSON would say something else.
func isText(req *http.Request) bool {
	for _, header := range [...]http.Header{req.Header, req.Trailer} {
		for name, values := range header {
			if !utf8.ValidString(name) || slices.ContainsFunc(values, func(v string) bool { return !utf8.ValidString(v) }) {
				return false
			}
		}
	}
	return utf8.ValidString(req.Method) && utf8.ValidString(req.Host)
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
