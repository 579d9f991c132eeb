package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// An Outgoing is the request to send. It changes nothing of the caller's.
type Outgoing struct {
	http.Request
	// Text is the body without its Content-Encoding.
	Text string

	url       url.URL
	ownHeader bool
}

// Build makes out the request that step describes. If a condition or an approval
// has had a say in the arguments, judged is their JSON, and otherwise nil.
func (r *Request) Build(out *Outgoing, step *canon.Step, judged []byte) error {
	parts := step.Request
	out.url = *parts.URL
	out.Method, out.URL, out.Header, out.Close = parts.Method, &out.url, r.Given.Header, r.Given.Close
	out.Cancel = r.Given.Cancel //nolint:staticcheck // http.Client's Timeout still sets it
	headers := parts.Headers
	out.Host, _ = headers["host"].(string)
	if upgrade, given := headers["upgrade"].(string); given && !strings.EqualFold(upgrade, "websocket") {
		return errors.New("a connection can be upgraded only to a WebSocket, since other protocols carry requests that the gate cannot judge")
	}
	if scheme, ok := strings.CutPrefix(out.URL.Scheme, "ws"); ok {
		out.URL.Scheme = "http" + scheme
	}
	// Rules saw the path without dot segments, and not every server removes them.
	if path := out.URL.Path; strings.Contains(path, ".") && slices.ContainsFunc(
		strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' }),
		func(segment string) bool { return segment == "." || segment == ".." },
	) {
		out.URL.Path, out.URL.RawPath = parts.Path, ""
	}

	if judged != nil {
		_, approved, err := canon.Args(judged)
		if err != nil {
			return err
		}
		headers, _ = approved["headers"].(map[string]any)
	}
	if judged != nil || len(r.Given.Trailer) > 0 || out.Header == nil {
		out.Header, out.ownHeader = headerOf(headers), true
		if key := r.Given.Header.Get(websocketKey); key != "" { // the caller checks the answer to its own
			out.Header.Set(websocketKey, key)
		}
	}

	body, isText := parts.Body.(string)
	if !isText && parts.Body != nil {
		text, err := canon.Marshal(parts.Body)
		if err != nil {
			return err
		}
		body = string(text)
	}
	if out.Text = body; body == r.Text {
		out.carry(r.sent)
	} else {
		out.SetBody(body)
	}
	return nil
}

func headerOf(values map[string]any) http.Header {
	header := make(http.Header, len(values))
	for name, value := range values {
		list, several := value.([]any)
		if !several {
			list = []any{value}
		}
		for _, item := range list {
			header.Add(name, fmt.Sprint(item))
		}
	}
	return header
}

// SetBody replaces the body.
func (o *Outgoing) SetBody(text string) {
	o.drop("Content-Encoding")
	o.Text = text
	o.carry(text)
}

func (o *Outgoing) carry(body string) {
	o.ContentLength, o.Body, o.GetBody = int64(len(body)), nil, nil
	if body != "" {
		o.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(body)), nil }
		o.Body, _ = o.GetBody()
	}
}

// drop removes a header, in whatever letter case it was put in the map.
func (o *Outgoing) drop(name string) {
	for key := range o.Header {
		if strings.EqualFold(key, name) {
			delete(o.own(), key)
		}
	}
}

func (o *Outgoing) own() http.Header {
	if !o.ownHeader {
		o.Header, o.ownHeader = o.Header.Clone(), true
	}
	return o.Header
}

// AskPlain asks for a reply that the gate can read. net/http then compresses
// and expands it unseen.
func (o *Outgoing) AskPlain() {
	o.drop("Accept-Encoding")
	o.drop("Sec-WebSocket-Extensions")
}

// Untraced returns ctx without the hook that shows a tracer each header sent.
func Untraced(ctx context.Context) context.Context { return untraced{ctx} }

type untraced struct{ context.Context }

func (c untraced) Value(key any) any {
	value := c.Context.Value(key)
	if trace, ok := value.(*httptrace.ClientTrace); ok {
		blind := *trace
		blind.WroteHeaderField = nil
		return &blind
	}
	return value
}
