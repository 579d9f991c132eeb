package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"
)

// Where a server listens unless it is told otherwise.
const (
	DefaultAddress          = "127.0.0.1:7420"
	DefaultOpenShellAddress = "127.0.0.1:7421"
)

// bindable returns the address to bind, or says why it must not be. It takes no
// name but localhost, so the address that was checked is the one that is bound.
func bindable(address string, secure bool) (netip.AddrPort, error) {
	if port, ok := strings.CutPrefix(strings.ToLower(address), "localhost:"); ok {
		address = "127.0.0.1:" + port
	}
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return at, fmt.Errorf("%q is no IP address and port, such as %s, or 0.0.0.0:7420 for every network", address, DefaultAddress)
	}
	if !secure && !at.Addr().IsLoopback() {
		return at, fmt.Errorf("other machines can reach %s, so it needs a TLS certificate and key", at)
	}
	return at, nil
}

// A door is one listener and what it serves.
type door struct {
	listener net.Listener
	server   *http.Server
	url      string
	loopback bool
}

func (s *Server) listen(ctx context.Context, address string) (*door, error) {
	at, err := bindable(address, s.config.TLS != nil)
	if err != nil {
		return nil, err
	}
	network := "tcp"
	if at.Addr().Is4() {
		network = "tcp4" // "tcp" takes 0.0.0.0 to mean IPv6 too
	}
	l, err := new(net.ListenConfig).Listen(ctx, network, at.String())
	if err != nil {
		return nil, err
	}
	d := &door{listener: l, url: "http://" + l.Addr().String(), loopback: at.Addr().IsLoopback(), server: &http.Server{
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ConnState: capConnections(s.config.MaxConnections), Protocols: new(http.Protocols),
	}}
	d.server.Protocols.SetHTTP1(true)
	d.server.Protocols.SetHTTP2(true)
	d.server.Protocols.SetUnencryptedHTTP2(s.config.TLS == nil)
	if s.config.TLS != nil {
		d.url, d.server.TLSConfig = "https://"+l.Addr().String(), s.config.TLS.Clone()
		d.server.TLSConfig.MinVersion = max(d.server.TLSConfig.MinVersion, tls.VersionTLS12)
	}
	s.doors = append(s.doors, d)
	return d, nil
}

// capConnections closes a connection beyond the limit at once, where a listener
// that stopped accepting would leave its client waiting.
func capConnections(limit int) func(net.Conn, http.ConnState) {
	var open atomic.Int64
	return func(c net.Conn, state http.ConnState) {
		if state == http.StateNew && open.Add(1) > int64(limit) {
			_ = c.Close() // its handler then reports StateClosed
		} else if state == http.StateClosed || state == http.StateHijacked {
			open.Add(-1)
		}
	}
}

func (d *door) serve() error {
	if d.server.TLSConfig != nil {
		return d.server.ServeTLS(d.listener, "", "")
	}
	return d.server.Serve(d.listener)
}

// shut lets requests finish until ctx ends, and then cuts them off.
func (d *door) shut(ctx context.Context) {
	if d.server.Shutdown(ctx) != nil {
		_ = d.server.Close()
	}
	_ = d.listener.Close() // in case it was never served
}
