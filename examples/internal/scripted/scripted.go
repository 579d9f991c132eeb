// Package scripted is a model that follows a script. It speaks enough of
// Anthropic's Messages API and OpenAI's Chat Completions API for a tool loop.
package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Each answer reports this usage.
const (
	InputTokens  = 100
	OutputTokens = 20
)

// A Call is a tool's name, and its arguments as JSON.
type Call struct{ Tool, Args string }

// A Model asks for its calls, one a turn, and then gives its answer. It keeps
// no state: a conversation's tool results say how far it has come.
type Model struct {
	Calls  []Call
	Answer string
	// Reads is given the latest tool result of each request.
	Reads func(result string)
}

type request struct {
	Stream bool
	Tools  []offer
	// An OpenAI tool result is a message, and an Anthropic one a block in it.
	Messages []block
}

type offer struct {
	Name     string
	Function struct{ Name string }
}

type block struct {
	Role, Type, Text string
	Content          content
	CallID           string `json:"tool_call_id"`
	UseID            string `json:"tool_use_id"`
}

// content is a list of blocks, which both APIs let a string stand for.
type content []block

func (c *content) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*[]block)(c))
	}
	*c = make(content, 1)
	return json.Unmarshal(text, &(*c)[0].Text)
}

// results returns the tool results, and checks that each answers its own call.
func (r *request) results() (texts []string, _ error) {
	for _, message := range r.Messages {
		for _, b := range append(content{message}, message.Content...) {
			if b.Role != "tool" && b.Type != "tool_result" {
				continue
			}
			if want := callID(len(texts)); b.CallID+b.UseID != want {
				return nil, fmt.Errorf("the result of %s is missing", want)
			}
			var text strings.Builder
			for _, part := range b.Content {
				text.WriteString(part.Text)
			}
			texts = append(texts, text.String())
		}
	}
	return texts, nil
}

func callID(turn int) string { return fmt.Sprint("call_", turn) }

// A turn is a call, or else the answer.
type turn struct {
	Call
	id, answer string
}

func (m *Model) next(r *request) (turn, error) {
	results, err := r.results()
	if err != nil {
		return turn{}, err
	}
	n := len(results)
	if n > 0 {
		m.Reads(results[n-1])
	}
	if n >= len(m.Calls) {
		return turn{answer: m.Answer}, nil
	}
	call := m.Calls[n]
	if !slices.ContainsFunc(r.Tools, func(o offer) bool { return o.Name+o.Function.Name == call.Tool }) {
		return turn{}, fmt.Errorf("the tool %s was not offered", call.Tool)
	}
	return turn{Call: call, id: callID(n)}, nil
}

func (m *Model) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	var r request
	var t turn
	err := json.NewDecoder(req.Body).Decode(&r)
	if err == nil {
		t, err = m.next(&r)
	}
	switch chat := strings.HasSuffix(req.URL.Path, "/chat/completions"); {
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case chat && r.Stream:
		t.streamChat(w)
	case chat:
		send(w, object{"choices": []object{t.choice("message")}, "usage": chatUsage})
	case strings.HasSuffix(req.URL.Path, "/messages") && !r.Stream:
		send(w, t.message())
	default:
		http.NotFound(w, req)
	}
}
