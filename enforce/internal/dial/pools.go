package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Pools are two HTTP transports with connections of their own, so that one that
// was made for a listed host never serves a caller who does not list it.
type Pools struct {
	public, listed *http.Transport
	proxy          func(*http.Request) (*url.URL, error)
}

// NewPools copies the settings of base, which may be nil, and shares nothing with it.
func NewPools(base http.RoundTripper) (*Pools, error) {
	model, ok := base.(*http.Transport)
	switch {
	case base != nil && !ok:
		return nil, fmt.Errorf("the gate cannot check the addresses that a %T dials: give Gate.Transport nil or an *http.Transport, "+
			"and wrap what it returns, as in otelhttp.NewTransport(gate.Transport(nil))", base)
	case model == nil:
		model = &http.Transport{
			ForceAttemptHTTP2: true, MaxIdleConns: 100, MaxIdleConnsPerHost: 32, IdleConnTimeout: 90 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second, ExpectContinueTimeout: time.Second,
		}
	case model.DialTLSContext != nil || model.DialTLS != nil: //nolint:staticcheck // net/http still obeys it
		return nil, errors.New("the gate cannot check the addresses that a base transport's DialTLS dials: use TLSClientConfig instead")
	}
	return &Pools{public: guarded(model, false), listed: guarded(model, true), proxy: model.Proxy}, nil
}

func guarded(model *http.Transport, listed bool) *http.Transport {
	t := model.Clone()
	d := Dialer{Listed: listed, Connect: t.DialContext}
	if old := t.Dial; old != nil && d.Connect == nil { //nolint:staticcheck // net/http still obeys it
		d.Connect = func(_ context.Context, network, address string) (net.Conn, error) { return old(network, address) }
	}
	t.Proxy, t.DialContext = nil, d.DialContext
	if listed && model.Proxy != nil {
		t.Proxy = func(req *http.Request) (*url.URL, error) {
			if req.URL.Scheme != "https" {
				return nil, nil
			}
			return model.Proxy(req)
		}
	}
	if len(model.TLSNextProto) > 0 { // its functions lead to the model's own HTTP/2 connections
		t.TLSNextProto, t.ForceAttemptHTTP2 = nil, model.TLSNextProto["h2"] != nil
	}
	return t
}

// Proxied reports whether the base would hand the request to a proxy that could
// take it elsewhere than was judged. That is any proxy, but for a host that may
// have any address and whose certificate is checked through the tunnel.
func (p *Pools) Proxied(req *http.Request, listed bool) bool {
	if p.proxy == nil || listed && req.URL.Scheme == "https" {
		return false
	}
	proxy, err := p.proxy(req)
	return proxy != nil || err != nil
}

// For returns the transport for a host that is, or is not, listed exactly.
func (p *Pools) For(listed bool) *http.Transport {
	if listed {
		return p.listed
	}
	return p.public
}

// CloseIdleConnections closes those of both pools.
func (p *Pools) CloseIdleConnections() {
	p.public.CloseIdleConnections()
	p.listed.CloseIdleConnections()
}
