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

// members are the arguments of a request, in the order in which they are written.
var members = [...]string{"method", "url", "headers", "body_sha256", "body"}

func appendArgs(b []byte, args map[string]any) []byte {
	separator := byte('{')
	for _, name := range members {
		if value, given := args[name]; given {
			b = appendValue(append(appendString(append(b, separator), name), ':'), value)
			separator = ','
		}
	}
	return append(b, '}')
}

// appendValue writes what headerValues returns several times as fast as encoding/json.
func appendValue(b []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		return appendString(b, value)
	case []any:
		b = append(b, '[')
		for _, item := range value {
			b = append(appendValue(b, item), ',')
		}
		return closeWith(b, ']')
	case map[string]any:
		b = append(b, '{')
		for name, item := range value {
			b = append(appendValue(append(appendString(b, name), ':'), item), ',')
		}
	}
	return closeWith(b, '}')
}

func closeWith(b []byte, bracket byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, bracket)
}

func appendString(b []byte, text string) []byte {
	const digits = "0123456789abcdef"
	b = append(b, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		b, start = append(b, text[start:i]...), i+1
		switch {
		case c >= ' ':
			b = append(b, '\\', c)
		case c == '\n':
			b = append(b, '\\', 'n')
		default:
			b = append(b, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
	}
	return append(append(b, text[start:]...), '"')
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
