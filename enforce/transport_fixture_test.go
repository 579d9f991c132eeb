package enforce_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/stilegate/stilegate/enforce/internal/pipetest"
)

// A site is a server on loopback that notes what it is sent.
type site struct {
	*httptest.Server
	host string

	mu     sync.Mutex
	visits []visit
}

type visit struct {
	*http.Request
	body string
}

func newSite(t testing.TB, handler http.HandlerFunc) *site {
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		s.visits = append(s.visits, visit{r, string(body)})
		s.mu.Unlock()
		if handler != nil {
			handler(w, r)
		}
	}))
	s.host = s.Listener.Addr().String()
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

// siteInMemory returns a site for a fake clock, and the base transport that reaches it.
func siteInMemory(t *testing.T, handler http.HandlerFunc) (*site, *http.Transport) {
	pipes, server := pipetest.Listen(), &http.Server{Handler: handler}
	go func() { _ = server.Serve(pipes) }()
	t.Cleanup(func() { server.Close() })
	return &site{Server: &httptest.Server{URL: "http://site.test"}, host: "site.test"},
		&http.Transport{DialContext: pipes.DialContext}
}

func (s *site) seen() []visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visits
}

func (s *site) last() visit { return s.seen()[len(s.seen())-1] }

// reaching is a policy in which the clerk may reach these sites. It ends inside the role.
func reaching(sites ...*site) string {
	var hosts []string
	for _, s := range sites {
		hosts = append(hosts, fmt.Sprintf("%q", s.host))
	}
	return allowAll + "roles:\n  clerk:\n    tools: ['*']\n    hosts: [" + strings.Join(hosts, ", ") + "]\n"
}

// A browser is a desk with an HTTP client.
type browser struct {
	*desk
	client *http.Client
}

func (d *desk) browser(base http.RoundTripper) *browser {
	b := &browser{d, &http.Client{Transport: d.Transport(base)}}
	d.t.Cleanup(b.client.CloseIdleConnections)
	return b
}

// request takes headers as names and values in turn.
func (b *browser) request(method, url, body string, headers ...string) *http.Request {
	req, err := http.NewRequestWithContext(b.ctx, method, url, strings.NewReader(body))
	require.NoError(b.t, err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	return req
}

func (b *browser) try(req *http.Request) (string, error) {
	resp, err := b.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

func (b *browser) fetch(method, url, body string, headers ...string) string {
	b.t.Helper()
	text, err := b.try(b.request(method, url, body, headers...))
	require.NoError(b.t, err)
	return text
}

func (b *browser) fails(method, url, body string, headers ...string) error {
	b.t.Helper()
	_, err := b.try(b.request(method, url, body, headers...))
	require.Error(b.t, err)
	return err
}

// open returns a response whose body is still to be read.
func (b *browser) open(method, url, body string, headers ...string) io.ReadCloser {
	b.t.Helper()
	resp, err := b.client.Do(b.request(method, url, body, headers...))
	require.NoError(b.t, err)
	b.t.Cleanup(func() { resp.Body.Close() })
	return resp.Body
}

// trickle sends text, and then nothing until the client has gone.
func trickle(contentType, text string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, text)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

func readText(t testing.TB, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(from, got)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

// resolveToLoopback makes every name mean 127.0.0.1, without any network.
func resolveToLoopback(t *testing.T) {
	old := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = old })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			query := make([]byte, 1500)
			n, _ := server.Read(query)
			var m dnsmessage.Message
			if n < 2 || m.Unpack(query[2:n]) != nil {
				return
			}
			m.Response, m.Authoritative, m.Additionals = true, true, nil
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
				}}
			}
			answer, _ := m.Pack()
			_, _ = server.Write(append([]byte{byte(len(answer) >> 8), byte(len(answer))}, answer...))
		}()
		return client, nil
	}}
}
