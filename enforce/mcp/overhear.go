package mcp

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// overheard shows a process's notifications as they are read, and so does
// overheardHTTP for a URL's. The SDK queues them before it calls its handlers,
// so that a call's result can overtake its last progress.
type overheard struct {
	sdk.Transport
	overhear func(*jsonrpc.Request) (taken bool)
}

func (t overheard) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	return overheardConn{conn, t.overhear}, err
}

type overheardConn struct {
	sdk.Connection
	overhear func(*jsonrpc.Request) bool
}

func (c overheardConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := c.Connection.Read(ctx)
		if r, ok := message.(*jsonrpc.Request); err != nil || !ok || r.IsCall() || !c.overhear(r) {
			return message, err
		}
	}
}

type overheardHTTP struct {
	next     http.RoundTripper
	overhear func(*jsonrpc.Request) bool
}

func (t overheardHTTP) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.next.RoundTrip(r)
	if err == nil && strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream") {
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
			e.dispatch()
		}
		e.line = e.line[:0]
	}
	return len(p), nil
}

func (e *events) dispatch() {
	if bytes.Contains(e.data, []byte(`"notifications`)) {
		message, _ := jsonrpc.DecodeMessage(e.data) // the SDK reports what is malformed
		if r, ok := message.(*jsonrpc.Request); ok && !r.IsCall() {
			e.overhear(r)
		}
	}
	e.data = e.data[:0]
}
