package enforce

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/dial"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/meter"
	"github.com/stilegate/stilegate/enforce/internal/wire"
	"github.com/stilegate/stilegate/verdict"
)

// Transport returns a transport that makes each request, redirect and WebSocket
// upgrade a call of the tool http, in the session of the request's context. It
// adds the role's credentials and meters calls to models. Like any transport it
// keeps connections, so make one and share it.
//
// base is nil or an [*http.Transport], whose settings are copied. With any other
// base, or one with a DialTLS, every request fails, and so does a request that
// base would send through a proxy: the gate could not check the address.
//
// A request's body is read whole before it is judged, up to 64 MiB. The call
// ends when the response's body is read to its end or closed. The messages on a
// WebSocket are not judged.
//
// A refused request's error holds a [*Refusal]. The Anthropic and OpenAI SDKs
// would retry an error, so they get status 403 with a body that fails with the
// Refusal, which they return.
func (g *Gate) Transport(base http.RoundTripper) http.RoundTripper {
	t := &transport{gate: g}
	t.pools, t.unusable = dial.NewPools(base)
	return t
}

type transport struct {
	gate     *Gate
	pools    *dial.Pools
	unusable error
	hosts    sync.Map // a credential's host, to its *verdict.Matcher
}

// An exchange is the adapter for one request, and then the body of its response.
type exchange struct {
	*transport
	call    call
	in      wire.Request
	out     wire.Outgoing
	secrets wire.Secrets
	labels  []string // that a source may give the response
	watched bool     // whether the gate must know the response before the agent does

	trace     httptrace.ClientTrace
	connected atomic.Bool
	metering
	reply
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := (&exchange{transport: t}).roundTrip(req)
	if err == nil {
		return resp, nil
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok && isSDK(req.Header) {
		return forbid(req, refusal), nil
	}
	return nil, err
}

// CloseIdleConnections serves [http.Client.CloseIdleConnections].
func (t *transport) CloseIdleConnections() {
	if t.pools != nil {
		t.pools.For(false).CloseIdleConnections()
		t.pools.For(true).CloseIdleConnections()
	}
}

func (x *exchange) begin(req *http.Request, adapter adapter) error {
	args, err := x.in.Read(req)
	if err = errors.Join(x.unusable, err); err != nil {
		return err
	}
	c := &x.call
	c.request = request{tool: verdict.HTTP, args: args, adapter: adapter}
	if api := meter.Find(req.Method, req.URL.Path); api != nil {
		c.hashOnly = !x.gate.config.KeepModelRequests && api.Mentioned(x.in.Text)
	}
	return c.begin(req.Context(), x.gate)
}

func (x *exchange) roundTrip(req *http.Request) (*http.Response, error) {
	if err := x.begin(req, x); err != nil {
		return nil, err
	}
	c := &x.call
	x.trace.GotConn = func(httptrace.GotConnInfo) { x.connected.Store(true) }
	ctx := httptrace.WithClientTrace(c.ctx, &x.trace)
	step := c.Acts[0].Step
	if len(x.secrets) > 0 {
		ctx = wire.Untraced(ctx)
	}
	x.out.Request = *x.out.WithContext(ctx) // in place, so that the copy stays on the stack
	resp, err := x.pools.For(c.ListsExactly(step.Host, step.Port)).RoundTrip(&x.out.Request)
	if err != nil {
		return nil, c.endUnanswered(x.secrets.MaskError(err), x.connected.Load())
	}
	resp.Request = req // the one that was sent holds the credentials
	if err := x.receive(resp); err != nil {
		return nil, err
	}
	return resp, nil
}

func (x *exchange) examine(c *call) error {
	x.in.Restore(c.Action.Args) // a body can hold more than its JSON can
	return nil
}

// prepare builds the request to send from what was judged.
func (x *exchange) prepare(c *call) error {
	c.AllowConditionsOn("url", "method", "headers", "body")
	var judged []byte
	if c.Changed || c.released {
		judged = c.Judged
	}
	a := &c.Acts[0]
	if err := x.in.Build(&x.out, a.Step, judged); err != nil {
		c.Tighten(guard.BadArgs(err))
	} else if x.pools.Proxied(&x.out.Request) {
		c.Tighten(guard.Address.Because("The base transport would use a proxy, behind which the gate cannot check the address."))
	}
	if c.Refused() {
		return nil
	}
	x.labels = a.Plan.MayLabel(a.Action)
	x.watched = len(x.labels) > 0 || a.Plan.ReadsResult()
	err := errors.Join(x.estimate(c), x.addCredentials(c))
	if x.watched || x.model != nil || len(x.secrets) > 0 {
		x.out.AskPlain()
	}
	return err
}

func (x *exchange) addCredentials(c *call) error {
	step := c.Acts[0].Step
	if c.Reach.Role == nil || x.out.URL.Scheme != "https" && !step.Addr.IsLoopback() || wire.Diverted(x.in.Given) {
		return nil
	}
	for _, credential := range c.Reach.Role.Credentials {
		host, known := x.hosts.Load(credential.Host)
		var err error
		if !known {
			if host, err = (verdict.Scope{Hosts: []string{credential.Host}}).Compile(); err != nil {
				return err
			}
			x.hosts.Store(credential.Host, host)
		}
		if host.(*verdict.Matcher).HostExactly(step.Host, step.Port) {
			if err := x.secrets.Add(&x.out, credential, c.Edition.Root()); err != nil {
				return err
			}
		}
	}
	return nil
}

// isSDK recognises the generated clients of Anthropic and OpenAI.
func isSDK(header http.Header) bool {
	return header["X-Stainless-Lang"] != nil || header["X-Stainless-Retry-Count"] != nil
}

// forbid is a refusal for a client that retries every error, but obeys
// X-Should-Retry and returns the error with which reading a body fails.
func forbid(req *http.Request, refusal *Refusal) *http.Response {
	text, _ := canon.Marshal(map[string]any{ // strings always have a JSON form
		"type": "error", "error": map[string]any{"type": "permission_error", "message": refusal.Error()},
	})
	return &http.Response{
		Status: "403 Forbidden", StatusCode: http.StatusForbidden, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {"application/json"}, "X-Should-Retry": {"false"}},
		Body:          io.NopCloser(io.MultiReader(strings.NewReader(string(text)), wire.Failing(refusal))),
		ContentLength: -1, Request: req,
	}
}
