// Package wire turns an HTTP request into the arguments of a call, and judged
// arguments into the request to send. It also keeps credentials out of replies.
package wire

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// maxBody is the most that a request's body may hold, compressed or not.
const maxBody = 64 << 20

var errTooLarge = fmt.Errorf("the body is larger than the limit of %d MiB", maxBody>>20)

// A Request is a caller's request with its body in hand.
type Request struct {
	Given *http.Request
	// The payload is the body without its Content-Encoding.
	canon.Payload

	sent string // the body as it was given
}

// Read reads and closes the body of req. It fails if that cannot be done, and
// otherwise returns the call's arguments, which may hold a reason to refuse it.
func (r *Request) Read(req *http.Request) (*canon.Parsed, error) {
	r.Given = req
	var refused error
	if req.Body != nil && req.Body != http.NoBody {
		if refused = r.readBody(); refused != nil && !errors.Is(refused, errTooLarge) {
			return nil, fmt.Errorf("reading the request's body: %w", errors.Join(refused, context.Cause(req.Context())))
		}
	}
	if req.URL == nil {
		return nil, errors.New("the request has no URL")
	}
	headers := headerValues(req)
	if encoding, given := headers["content-encoding"]; given && r.sent != "" {
		r.Text, refused = decode(r.sent, fmt.Sprint(encoding))
	}
	if r.Text != "" {
		r.Name = "body"
	}
	args := r.Args(map[string]any{"method": req.Method, "url": req.URL.String(), "headers": headers})
	args.Err = cmp.Or(args.Err, refused)
	return args, nil
}

func (r *Request) readBody() (err error) {
	req := r.Given
	if req.GetBody != nil {
		defer req.Body.Close()
	} else { // a pipe, perhaps, which only closing interrupts
		stop := context.AfterFunc(req.Context(), func() { req.Body.Close() })
		defer func() {
			if stop() {
				req.Body.Close()
			}
		}()
	}
	r.sent, err = readAll(req.Body, req.ContentLength)
	if r.Text = r.sent; err == nil && req.ContentLength > 0 && req.ContentLength != int64(len(r.sent)) {
		return fmt.Errorf("it has %d bytes, but ContentLength is %d", len(r.sent), req.ContentLength)
	}
	return err
}

func readAll(from io.Reader, size int64) (string, error) {
	if size > maxBody {
		return "", errTooLarge
	}
	var all strings.Builder
	all.Grow(int(max(size, 0)))
	buffer := make([]byte, min(cmp.Or(max(size, 0), 4<<10), 32<<10))
	if n, err := io.CopyBuffer(&all, io.LimitReader(from, maxBody+1), buffer); err != nil {
		return "", err
	} else if n > maxBody {
		return "", errTooLarge
	}
	return all.String(), nil
}

// decode returns a body as the server will read it.
func decode(body, encoding string) (text string, err error) {
	var from io.Reader
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", "identity", "aws-chunked": // the last only puts lengths between the pieces
		return body, nil
	case "gzip", "x-gzip":
		from, err = gzip.NewReader(strings.NewReader(body))
	case "deflate":
		from, err = zlib.NewReader(strings.NewReader(body))
	default:
		return "", errors.New("the gate cannot read the body's Content-Encoding: use gzip, deflate or none")
	}
	if err == nil {
		text, err = readAll(from, 0)
	}
	if err != nil && !errors.Is(err, errTooLarge) {
		err = errors.New("the body is not compressed as its Content-Encoding says")
	}
	return text, err
}
