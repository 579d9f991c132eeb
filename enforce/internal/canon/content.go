package canon

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/stilegate/stilegate/verdict"
)

// headersOf returns headers by their lower-case names. Several values are
// joined with commas, which HTTP takes to mean the same.
func headersOf(given any) (map[string]any, error) {
	object, ok := given.(map[string]any)
	if !ok && given != nil {
		return nil, errors.New("the argument headers must be an object")
	}
	if object != nil && tidy(object) {
		return object, nil
	}
	headers := make(map[string]any, len(object))
	for name, value := range object {
		text, ok := headerText(value)
		if !ok || !allowedHeader(name, text) {
			return nil, errors.New("a header has a name or a value that HTTP does not allow")
		}
		name = strings.ToLower(name)
		if _, repeated := headers[name]; repeated {
			return nil, errors.New("a header is given twice, in different letter cases")
		}
		headers[name] = strings.Trim(text, " \t")
	}
	return headers, nil
}

// tidy reports whether headers are already as headersOf would return them.
func tidy(headers map[string]any) bool {
	for name, value := range headers {
		text, ok := value.(string)
		if !ok || !allowedHeader(name, text) || name != strings.ToLower(name) || text != strings.Trim(text, " \t") {
			return false
		}
	}
	return true
}

func allowedHeader(name, value string) bool {
	return httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value)
}

func headerText(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case bool, int64, uint64, float64:
		return fmt.Sprint(value), true
	case []any:
		texts, ok := stringsOf(value)
		return strings.Join(texts, ", "), ok
	}
	return "", false
}

func stringsOf(list []any) (texts []string, ok bool) {
	texts = make([]string, len(list))
	for i, item := range list {
		if texts[i], ok = item.(string); !ok {
			return nil, false
		}
	}
	return texts, true
}

// deriveJSON sets JSON if the body is JSON, whatever its content
// type says: many servers do not look. Other bodies leave it unset, unless a
// server might read them as JSON and find what the gate did not.
func (r *Request) deriveJSON() error {
	contentType, _ := r.Headers["content-type"].(string)
	body, isText := r.Body.(string)
	if !isText {
		r.JSON, r.hasJSON = r.Body, r.Body != nil
		return nil
	}
	if encoding, _ := r.Headers["content-encoding"].(string); body != "" && encoding != "" && !strings.EqualFold(encoding, "identity") {
		r.JSON, r.hasJSON = verdict.Unknown{}, true
		return nil
	}
	body = strings.TrimLeft(strings.TrimPrefix(body, "\ufeff"), " \t\r\n")
	if body == "" || body[0] != '{' && body[0] != '[' && !strings.Contains(strings.ToLower(contentType), "json") {
		return nil
	}
	value, err := ParseString(body)
	if err == nil {
		r.JSON, r.hasJSON = value, true
		return nil
	}
	if !errors.Is(err, errManyValues) && json.Valid([]byte(body)) {
		return fmt.Errorf("the body is ambiguous JSON: %w", err)
	}
	// A lenient server takes the first of several values, or forgives a comma.
	// So has(args.json) must not be false.
	if body[0] == '{' || body[0] == '[' {
		r.JSON, r.hasJSON = verdict.Unknown{}, true
	}
	return nil
}
