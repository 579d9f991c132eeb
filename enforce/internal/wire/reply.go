package wire

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// patience is how long a reply of unknown length has to prove that it is no stream.
const patience = 500 * time.Millisecond

// IsEventStream reports whether a reply consists of server-sent events.
func IsEventStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

type piece struct {
	data []byte
	err  error
}

// Gather tries to read all of body, which is that of resp, and reports whether it
// has. It gives up on a stream, and past limit. all reads the body from its start.
func Gather(resp *http.Response, body io.Reader, limit int) (all io.Reader, whole bool) {
	switch {
	case resp.StatusCode == http.StatusSwitchingProtocols, IsEventStream(resp), resp.ContentLength > int64(limit):
		return body, false
	case resp.ContentLength >= 0:
		got := bytes.NewBuffer(make([]byte, 0, resp.ContentLength+bytes.MinRead))
		if _, err := got.ReadFrom(body); err != nil {
			return io.MultiReader(got, failing(err)), false
		}
		return got, true
	}
	var got bytes.Buffer
	late := time.After(patience)
	next, buffer := make(chan piece, 1), make([]byte, 32<<10)
	for got.Len() <= limit {
		go func() {
			n, err := body.Read(buffer)
			next <- piece{buffer[:n], err}
		}()
		select {
		case p := <-next:
			if got.Write(p.data); p.err != nil {
				return io.MultiReader(&got, failing(p.err)), errors.Is(p.err, io.EOF)
			}
		case <-late:
			return io.MultiReader(&got, &pieces{next: func() piece { return <-next }, once: true}, body), false
		}
	}
	return io.MultiReader(&got, body), false
}

// failing returns a reader that has nothing but err.
func failing(err error) io.Reader { return &pieces{piece: piece{err: err}} }

// pieces reads what next returns.
type pieces struct {
	piece
	next func() piece
	once bool
}

func (r *pieces) Read(p []byte) (int, error) {
	if len(r.data) == 0 && r.err == nil {
		if r.piece = r.next(); r.once && r.err == nil {
			r.err = io.EOF
		}
	}
	n := copy(p, r.data)
	if r.data = r.data[n:]; len(r.data) > 0 {
		return n, nil
	}
	return n, r.err
}

// overlap is how much of a piece is shown again with the next, so that a run or
// a key that lies across two is found.
const overlap = 256

// Screen returns a reader that shows each piece of a stream to see, as JSON
// values, before it passes it on. If see fails, the piece is withheld.
func Screen(from io.Reader, see func(content []any) error) io.Reader {
	buffer, tail := make([]byte, 256<<10), ""
	return &pieces{next: func() piece {
		n, err := from.Read(buffer)
		if n > 0 {
			var content []any
			content, tail = valuesIn(tail + string(buffer[:n]))
			if err := see(content); err != nil {
				return piece{err: err}
			}
		}
		return piece{buffer[:n], err}
	}}
}

// valuesIn parses the lines that are JSON objects, bare or as an event's data,
// and leaves what is between them as text.
func valuesIn(text string) (values []any, tail string) {
	start, at := 0, 0
	for line := range strings.Lines(text) {
		if data := strings.TrimLeft(strings.TrimPrefix(line, "data:"), " "); strings.HasPrefix(data, "{") {
			if value, err := canon.ParseString(data); err == nil {
				values, start = append(values, text[start:at], value), at+len(line)
			}
		}
		at += len(line)
	}
	return append(values, text[start:]), text[max(start, len(text)-overlap):]
}
