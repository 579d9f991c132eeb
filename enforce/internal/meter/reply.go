package meter

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/wire"
)

// maxEvent is the longest line of a stream, or whole reply, that is read for usage.
const maxEvent = 64 << 20

// A reply passes on the body of a model's answer, and notes the usage in it.
type reply struct {
	request *Request
	from    io.Reader
	lines   *bufio.Reader // nil unless it is a stream
	text    []byte        // the current line, or the reply so far
	ready   []byte
	err     error
	hiding  bool // the rest of the current event

	total           usage
	compaction      usage
	reported, final bool
}

// Watch returns a reader of body, which is that of resp, and notes the usage in it.
func (r *Request) Watch(resp *http.Response, body io.Reader) io.Reader {
	if r.untold != nil || resp.StatusCode/100 != 2 {
		return body
	}
	r.reply = &reply{request: r, from: body}
	if wire.IsEventStream(resp) {
		r.reply.lines = bufio.NewReader(body)
	}
	return r.reply
}

func (r *reply) Read(p []byte) (int, error) {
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

func (r *reply) lineWaits() bool {
	waiting, _ := r.lines.Peek(r.lines.Buffered())
	return bytes.IndexByte(waiting, '\n') >= 0
}

func (r *reply) nextLine() {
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

func (r *reply) event(data []byte) {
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

// frames reads an AWS event stream. A frame has its length, that of its headers,
// a checksum, the headers, a payload with an event in base64, and a checksum.
func (r *reply) frames() {
	const prelude, checksum = 12, 4
	for rest := r.text; len(rest) >= prelude; {
		size, headers := int64(binary.BigEndian.Uint32(rest)), int64(binary.BigEndian.Uint32(rest[4:]))
		if size > int64(len(rest)) || size < prelude+headers+checksum {
			return
		}
		var payload struct{ Bytes []byte }
		if json.Unmarshal(rest[prelude+headers:size-checksum], &payload) == nil {
			r.event(payload.Bytes)
		}
		rest = rest[size:]
	}
}

func object(data []byte) map[string]any {
	value, _ := canon.ParseString(strings.TrimPrefix(string(data), "\ufeff"))
	fields, _ := value.(map[string]any)
	return fields
}

// note takes in the usage member of holder, and reports whether it has one.
func (r *reply) note(holder map[string]any) bool {
	counts, _ := holder["usage"].(map[string]any)
	if !r.total.update(counts) {
		return false
	}
	r.reported = true
	// Anthropic leaves what compaction used out of the totals.
	if iterations, ok := counts["iterations"].([]any); ok {
		r.compaction = usage{}
		for _, item := range iterations {
			var u usage
			if part, _ := item.(map[string]any); part["type"] == "compaction" && u.update(part) {
				r.compaction = r.compaction.plus(u)
			}
		}
	}
	return true
}

// used returns what to charge once reading has stopped, and whether the server
// reported all of it. If not, the model may have written up to its limit unseen.
func (r *reply) used() (u usage, reported bool) {
	if r.request.api.framed {
		r.frames()
	} else if r.lines == nil {
		r.final = r.note(object(r.text))
	}
	estimate := r.request.estimate()
	if u = r.total.plus(r.compaction); !r.reported {
		u = estimate
	} else if !r.final {
		u.Output = max(u.Output, estimate.Output)
	}
	return u, r.final
}
