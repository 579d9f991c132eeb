package meter

import (
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A Request is what a call asks of a model.
type Request struct {
	policy *policy.Policy
	prices []policy.Price // in tokens, and in money if the model has one
	untold error          // why its cost cannot be told

	api     *api
	body    map[string]any
	input   int64 // estimated
	limit   int64 // on each answer; 0 if there is none
	answers int64

	reserved, lowered, addUsage bool
	reply                       *reply
}

var (
	errUnmetered = errors.New("the gate cannot meter this endpoint of a model, so its cost cannot be told: " +
		"use one that it meters, or have the budget's `when` leave this one out")
	errUnreadable = errors.New("the request to the model is not valid JSON, so its cost cannot be told")
)

// Read returns what a request, whose body is text, asks of a model, or nil if
// it costs nothing of the kind.
func Read(req *canon.Request, text string, p *policy.Policy) *Request {
	body, _ := req.JSON.(map[string]any)
	_, unreadable := req.JSON.(verdict.Unknown)
	meant := func(a *api) bool { return a.marked(req.Headers, body) || unreadable && a.mentioned(text) }
	if req.Method != http.MethodPost {
		if req.Headers["upgrade"] != nil && find(sockets, req.Path, meant) != nil {
			return &Request{policy: p, untold: errUnmetered}
		}
		return nil
	}
	switch a := find(metered, req.Path, meant); {
	case a == nil:
		if find(unmetered, req.Path, meant) != nil {
			return &Request{policy: p, untold: errUnmetered}
		}
		return nil
	case a.free:
		return nil
	case unreadable:
		return &Request{policy: p, untold: errUnreadable}
	default:
		return a.read(req.Path, body, p)
	}
}

func (a *api) read(urlPath string, body map[string]any, p *policy.Policy) *Request {
	r := &Request{policy: p, prices: []policy.Price{perToken}, api: a, body: body, input: textSize(body, "")/bytesPerToken + 1}
	name, _ := body["model"].(string)
	if urlPath = path.Clean(urlPath); a.modelInPath {
		name = path.Base(urlPath[:max(len(urlPath)-len(a.suffix), 0)])
	}
	if price, ok := p.Price(name); ok && price.Unit != perToken.Unit {
		r.prices = append(r.prices, price)
	}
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

// rewrite returns the body with the limit that fit chose, and asking
// for its usage. All other members keep their spelling.
func (r *Request) rewrite(body string) (string, error) {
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
