package mcp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/net/http/httpguts"
)

func (s *Server) check() error {
	if (s.Command == "") == (s.URL == "") {
		return errors.New("it needs either a command or a url")
	}
	if u, err := url.Parse(s.URL); s.URL != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "") {
		return errors.New("its url must start with http:// or https:// and a host")
	}
	for name, value := range s.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("its header %q has a character that no header may, such as a line break", name)
		}
	}
	return nil
}

// transport returns a way to one new connection. Each notification on it
// is shown to overhear.
func (s *Server) transport(overhear func(*jsonrpc.Request) bool) sdk.Transport {
	if s.Command != "" {
		return process{s, overhear}
	}
	home, _ := url.Parse(s.URL) // check has seen it
	pool := http.DefaultTransport
	if plain, ok := pool.(*http.Transport); ok { // the program may have wrapped it
		plain = plain.Clone()
		plain.MaxIdleConnsPerHost, pool = plain.MaxIdleConns, plain
	}
	client := &http.Client{Transport: overheardHTTP{confined{pool, home, s.Headers}, overhear}}
	if s.SSE {
		return &sdk.SSEClientTransport{Endpoint: s.URL, HTTPClient: client, MaxEventSize: maxAnswer}
	}
	return &sdk.StreamableClientTransport{Endpoint: s.URL, HTTPClient: client, MaxEventSize: maxAnswer}
}

// confined adds a server's headers, and keeps them and the calls from following
// a redirect to anywhere else.
type confined struct {
	next    http.RoundTripper
	home    *url.URL
	headers map[string]string
}

func (c confined) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != c.home.Scheme || r.URL.Host != c.home.Host {
		return nil, errors.New("the server points to another host or scheme")
	}
	r = r.Clone(r.Context())
	for name, value := range c.headers {
		r.Header.Set(name, value)
	}
	return c.next.RoundTrip(r)
}
