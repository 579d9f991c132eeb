package mcp

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// notification shows a message to overhear if it is one.
// This is done as messages are read: the SDK queues notifications before
// it calls its handlers, so that a call's result can overtake its last progress.
func notification(text []byte, overhear func(*jsonrpc.Request) bool) {
	if !bytes.Contains(text, []byte(`"notifications`)) {
		return
	}
	message, _ := jsonrpc.DecodeMessage(text) // the SDK reports what is malformed
	if r, ok := message.(*jsonrpc.Request); ok && !r.IsCall() {
		overhear(r)
	}
}

type overheardHTTP struct {
	next     http.RoundTripper
	overhear func(*jsonrpc.Request) bool
}

func (t overheardHTTP) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(r)
	switch {
	case err != nil:
	case !strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream"):
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswer) // the SDK limits only events
	default:
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, &events{overhear: t.overhear}), resp.Body}
	}
	return resp, err
}

// maxNotification bounds what is kept of an event, which is mostly a result.
const maxNotification = 1 << 20

// events finds the notifications in a stream of server-sent events.
type events struct {
	overhear   func(*jsonrpc.Request) bool
	line, data []byte
}

func (e *events) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(e.line) < maxNotification {
			e.line = append(e.line, piece...)
		}
		if !bytes.HasSuffix(piece, []byte("\n")) {
			continue
		}
		if data, ok := bytes.CutPrefix(e.line, []byte("data:")); ok && len(e.data) < maxNotification {
			e.data = append(e.data, data...)
		} else if len(bytes.TrimSpace(e.line)) == 0 {
			notification(e.data, e.overhear)
			e.data = e.data[:0]
		}
		e.line = e.line[:0]
	}
	return len(p), nil
}
