package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
)

type object = map[string]any

var chatUsage = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}

// message is the turn in Anthropic's format.
func (t turn) message() object {
	said, stop := object{"type": "text", "text": t.answer}, "end_turn"
	if t.Tool != "" {
		said, stop = object{"type": "tool_use", "id": t.id, "name": t.Tool, "input": json.RawMessage(t.Args)}, "tool_use"
	}
	return object{
		"type": "message", "role": "assistant", "content": []object{said}, "stop_reason": stop,
		"usage": object{"input_tokens": InputTokens, "output_tokens": OutputTokens},
	}
}

// choice is the turn in OpenAI's format, as a "message" or a "delta".
func (t turn) choice(kind string) object {
	said, finish := object{"role": "assistant", "content": t.answer}, "stop"
	if t.Tool != "" {
		function := object{"name": t.Tool, "arguments": t.Args}
		said["tool_calls"], finish = []object{{"index": 0, "id": t.id, "type": "function", "function": function}}, "tool_calls"
	}
	return object{"index": 0, kind: said, "finish_reason": finish}
}

func (t turn) streamChat(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, chunk := range []object{{"choices": []object{t.choice("delta")}}, {"choices": []object{}, "usage": chatUsage}} {
		fmt.Fprint(w, "data: ")
		_ = json.NewEncoder(w).Encode(chunk) // the client reports a broken answer
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func send(w http.ResponseWriter, answer object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // the client reports a broken answer
}
