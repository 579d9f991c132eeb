package meter

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// maxEvent is the longest line of a stream, or whole reply, that is read for usage.
const maxEvent = 64 << 20

// A Reply passes on the body of a model's answer, and notes the usage in it.
type Reply struct {
	request *Request
	from    io.Reader
	lines   *bufio.Reader // nil unless it is a stream
	text    []byte        // the current line, or the reply so far
	ready   []byte
	err     error
	hiding  bool // the rest of the current event

	usage           Usage
	compaction      Usage
	reported, final bool
}

// Watch returns a reader of body, which is server-sent events if stream is set.
func (r *Request) Watch(body io.Reader, stream bool) *Reply {
	reply := &Reply{request: r, from: body}
	if stream {
		reply.lines = bufio.NewReader(body)
	}
	return reply
}

func (r *Reply) Read(p []byte) (int, error) {
	if r.lines == nil {
		n, err := r.from.Read(p)
		if len(r.text) < maxEvent {
			r.text = append(r.text, p[:n]...)
		}
		return n, err
	}
	n := 0
	for n < len(p) {
		switch {
		case len(r.ready) > 0:
			copied := copy(p[n:], r.ready)
			r.ready, n = r.ready[copied:], n+copied
		case r.err != nil:
			return n, r.err
		case n > 0 && !r.lineWaits():
			return n, nil
		default:
			r.nextLine()
		}
	}
	return n, nil
}

func (r *Reply) lineWaits() bool {
	waiting, _ := r.lines.Peek(r.lines.Buffered())
	return bytes.IndexByte(waiting, '\n') >= 0
}

func (r *Reply) nextLine() {
	for r.text = r.text[:0]; len(r.text) < maxEvent; {
		part, err := r.lines.ReadSlice('\n')
		if r.text = append(r.text, part...); !errors.Is(err, bufio.ErrBufferFull) {
			r.err = err
			break
		}
	}
	if data, ok := bytes.CutPrefix(r.text, []byte("data:")); ok {
		r.event(bytes.TrimSpace(data))
	}
	if !r.hiding {
		r.ready = r.text
	}
	r.hiding = r.hiding && len(bytes.TrimSpace(r.text)) > 0
}

func (r *Reply) event(data []byte) {
	if string(data) == "[DONE]" {
		r.final = r.reported
	}
	if !bytes.Contains(data, []byte(`"usage"`)) || bytes.HasSuffix(data, []byte(`"usage":null}`)) {
		return
	}
	event := object(data)
	holder := event
	for _, key := range [...]string{"message", "response"} {
		if inner, ok := event[key].(map[string]any); ok {
			holder = inner
		}
	}
	if !r.note(holder) {
		return
	}
	switch kind, _ := event["type"].(string); kind {
	case "message_delta", "response.completed", "response.incomplete", "response.failed":
		r.final = true
	case "":
		// A caller that did not ask for this chunk expects a choice in each.
		choices, _ := event["choices"].([]any)
		r.final = len(choices) == 0
		r.hiding = r.final && r.request.addUsage
	}
}

func object(data []byte) map[string]any {
	value, _ := canon.ParseString(strings.TrimPrefix(string(data), "\ufeff"))
	fields, _ := value.(map[string]any)
	return fields
}

// note takes in the usage member of holder, and reports whether it has one.
func (r *Reply) note(holder map[string]any) bool {
	usage, _ := holder["usage"].(map[string]any)
	if !r.usage.update(usage) {
		return false
	}
	r.reported = true
	// Anthropic leaves what compaction used out of the totals.
	if iterations, ok := usage["iterations"].([]any); ok {
		r.compaction = Usage{}
		for _, item := range iterations {
			var u Usage
			if part, _ := item.(map[string]any); part["type"] == "compaction" && u.update(part) {
				r.compaction = r.compaction.plus(u)
			}
		}
	}
	return true
}

func (u Usage) plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Output + v.Output}
}

// update takes the counts that usage has, which are running totals.
func (u *Usage) update(usage map[string]any) (found bool) {
	take := func(field *int64, keys ...string) {
		for _, key := range keys {
			switch usage[key].(type) {
			case int64, uint64, float64:
				*field, found = max(*field, count(usage[key])), true
			}
		}
	}
	take(&u.Input, "input_tokens", "prompt_tokens")
	take(&u.Output, "output_tokens", "completion_tokens")
	// OpenAI counts cached tokens within the input, and Anthropic beside it.
	for _, key := range [...]string{"input_tokens_details", "prompt_tokens_details"} {
		if details, ok := usage[key].(map[string]any); ok {
			u.CacheRead = min(count(details["cached_tokens"]), u.Input)
			u.CacheWrite = min(count(details["cache_write_tokens"]), u.Input-u.CacheRead)
			u.Input -= u.CacheRead + u.CacheWrite
			return found
		}
	}
	take(&u.CacheRead, "cache_read_input_tokens")
	take(&u.CacheWrite, "cache_creation_input_tokens")
	return found
}

// Usage returns what to charge once reading has stopped, and whether the server
// reported all of it. If not, the model may have written up to its limit unseen.
func (r *Reply) Usage() (u Usage, reported bool) {
	if r.lines == nil {
		r.final = r.note(object(r.text))
	}
	estimate := r.request.Estimate()
	if u = r.usage.plus(r.compaction); !r.reported {
		u = estimate
	} else if !r.final {
		u.Output = max(u.Output, estimate.Output)
	}
	return u, r.final
}
