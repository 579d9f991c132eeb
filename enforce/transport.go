package enforce

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"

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
// base is nil or an [*http.Transport], whose settings are copied. Its proxy
// serves only HTTPS to hosts that are listed without a wildcard. With any other
// base, or one with a DialTLS, every request fails, since the gate could not
// check the address: put tracing and retries around the result instead.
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
	gate        *Gate
	pools       *dial.Pools
	unusable    error
	credentials wire.Credentials
}

// An exchange is the adapter for one request and its response.
type exchange struct {
	*transport
	call    call
	in      wire.Request
	out     wire.Outgoing
	secrets wire.Secrets
	model   *meter.Request // nil unless it asks something of one
	listed  bool           // whether its host may have any address
	labels  []string       // that a source may give the response
	watched bool           // whether the gate must know the response before the agent does

	trace     httptrace.ClientTrace
	connected atomic.Bool
	body      wire.Body
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := (&exchange{transport: t}).roundTrip(req)
	if err == nil {
		return resp, nil
	}
	if refusal, ok := errors.AsType[*Refusal](err); ok && wire.RetriesErrors(req) {
		return wire.Forbid(req, refusal), nil
	}
	return nil, err
}

// CloseIdleConnections serves [http.Client.CloseIdleConnections].
func (t *transport) CloseIdleConnections() {
	if t.pools != nil {
		t.pools.CloseIdleConnections()
	}
}

func (x *exchange) begin(req *http.Request, adapter adapter) error {
	args, err := x.in.Read(req)
	if err = errors.Join(x.unusable, err); err != nil {
		return err
	}
	c := &x.call
	c.request = request{tool: verdict.HTTP, args: args, adapter: adapter}
	c.hashOnly = !x.gate.config.KeepModelRequests && meter.Conversation(req, x.in.Text)
	return c.begin(req.Context(), x.gate)
}

func (x *exchange) roundTrip(req *http.Request) (*http.Response, error) {
	if err := x.begin(req, x); err != nil {
		return nil, err
	}
	c := &x.call
	x.trace.GotConn = func(httptrace.GotConnInfo) { x.connected.Store(true) }
	ctx := httptrace.WithClientTrace(c.ctx, &x.trace)
	if len(x.secrets) > 0 {
		ctx = wire.Untraced(ctx)
	}
	x.out.Request = *x.out.WithContext(ctx) // in place, so that the copy stays on the stack
	resp, err := x.pools.For(x.listed).RoundTrip(&x.out.Request)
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
	x.in.Restore(c.Action.Args)
	return nil
}

// prepare builds the request to send from what was judged.
func (x *exchange) prepare(c *call) (err error) {
	c.AllowConditionsOn("url", "method", "headers", "body")
	var judged []byte
	if c.Changed || c.released {
		judged = c.Judged
	}
	if err := x.build(c, judged); err != nil || c.Refused() {
		return err
	}
	a := &c.Acts[0]
	if x.listed = c.ListsExactly(a.Step.Host, a.Step.Port); x.pools.Proxied(&x.out.Request, x.listed) {
		c.Tighten(guard.Address.Because("The base transport would use a proxy, behind which the gate cannot check the address. " +
			"Only HTTPS to a host that is listed without a wildcard may go through one."))
		return nil
	}
	if role := c.Reach.Role; role != nil {
		x.secrets, err = x.credentials.Add(&x.out, &x.in, a.Step.Request, role.Credentials, c.Edition.Root())
		if unusable, ok := errors.AsType[wire.Unusable](err); ok {
			c.Fail("get "+unusable.Which(), err)
		}
	}
	if x.watched = len(x.labels) > 0 || a.Plan.ReadsResult(); x.watched || x.model != nil || len(x.secrets) > 0 {
		x.out.AskPlain()
	}
	return err
}

// build makes out the request, and fits one to a model into its budgets.
func (x *exchange) build(c *call, judged []byte) error {
	a := &c.Acts[0]
	if err := x.in.Build(&x.out, a.Step, judged); err != nil {
		c.Tighten(guard.BadArgs(err))
	}
	if c.Refused() {
		return nil
	}
	x.labels = a.Plan.MayLabel(a.Action)
	if x.model = meter.Read(a.Step.Request, x.out.Text, c.Edition.Policy); x.model == nil {
		return nil
	}
	var purses []meter.Purse
	for i, charge := range c.Charges {
		counts, err := x.model.Counts(charge.Budget.Unit)
		if !charge.Metered || !counts {
			continue
		} else if err != nil {
			c.Tighten(guard.OverBudget(charge.Budget.ID, err))
			return nil
		}
		left, err := c.session.account.Left(c.ctx, c.Action.Time, charge)
		if err != nil {
			return err
		}
		purses = append(purses, meter.Purse{Charge: &c.Charges[i], Left: left})
	}
	text, err := x.model.Reserve(purses, x.out.Text)
	if text != x.out.Text {
		x.out.SetBody(text)
	}
	return err
}
