//go:build linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections bounds the descriptors that a run can take from its host
// through one listener. Further connections wait.
const maxConnections = 256

// A proxy is a run's only way out.
type proxy struct {
	ctx  context.Context
	dial func(context.Context, Destination) (net.Conn, error)

	mu   sync.RWMutex // held for reading by each connection
	shut bool
}

// enter admits a connection, unless the run is over. It must then call leave.
func (x *proxy) enter() bool {
	x.mu.RLock()
	if x.shut {
		x.mu.RUnlock()
		return false
	}
	return true
}

func (x *proxy) leave() { x.mu.RUnlock() }

// wait returns when no connection is left, which follows the context's end.
func (x *proxy) wait() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.shut = true
}

var quiet = log.New(io.Discard, "", 0)

// serve answers proxy requests on l until the run ends.
func (x *proxy) serve(l net.Listener) {
	server := &http.Server{
		Handler:           x,
		BaseContext:       func(net.Listener) context.Context { return x.ctx },
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          quiet,
	}
	context.AfterFunc(x.ctx, func() { server.Close() })
	_ = server.Serve(netutil.LimitListener(l, maxConnections))
}

// forward tunnels each connection on l to address.
func (x *proxy) forward(l net.Listener, address string) {
	context.AfterFunc(x.ctx, func() { l.Close() })
	slots := make(chan struct{}, maxConnections)
	for {
		slots <- struct{}{}
		client, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { client.Close(); <-slots }()
			if !x.enter() {
				return
			}
			defer x.leave()
			if server, err := x.dial(x.ctx, tunnelTo(address)); err == nil {
				x.splice(client, client, server)
			}
		}()
	}
}

func tunnelTo(address string) Destination {
	return Destination{address, http.MethodConnect, "https://" + address + "/"}
}

func (x *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !x.enter() {
		return
	}
	defer x.leave()
	host, port := r.URL.Hostname(), r.URL.Port()
	switch {
	case r.Method == http.MethodConnect && host != "" && port != "":
		x.tunnel(w, net.JoinHostPort(host, port))
	case r.Method != http.MethodConnect && host != "" && r.URL.Scheme == "http":
		if port == "" {
			port = "80"
		}
		x.relay(w, r, Destination{net.JoinHostPort(host, port), r.Method, r.URL.String()})
	default:
		http.Error(w, "the sandbox's proxy takes CONNECT host:port, or a request for a whole http:// URL", http.StatusBadRequest)
	}
}

func (x *proxy) tunnel(w http.ResponseWriter, address string) {
	server, err := x.dial(x.ctx, tunnelTo(address))
	if err != nil {
		refuse(w, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		x.splice(client, buffered.Reader, server)
	}
}

// relay gives each request a connection of its own, so that each is judged.
func (x *proxy) relay(w http.ResponseWriter, r *http.Request, to Destination) {
	server, err := x.dial(r.Context(), to)
	if err != nil {
		refuse(w, err)
		return
	}
	defer server.Close()
	(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{
			DisableKeepAlives:  true,
			DisableCompression: true,
			DialContext:        func(context.Context, string, string) (net.Conn, error) { return server, nil },
		},
		FlushInterval: -1,
		ErrorLog:      quiet,
	}).ServeHTTP(w, r)
}

// refuse answers 403, which clients do not retry, unless the network failed.
func refuse(w http.ResponseWriter, err error) {
	status := http.StatusForbidden
	if _, ok := errors.AsType[net.Error](err); ok {
		status = http.StatusBadGateway
	}
	http.Error(w, err.Error(), status)
}

// splice copies both ways until the server has finished, or the run has.
func (x *proxy) splice(client net.Conn, fromClient io.Reader, server net.Conn) {
	hangUp := func() { client.Close(); server.Close() }
	defer hangUp()
	defer context.AfterFunc(x.ctx, hangUp)()
	go func() {
		_, err := io.Copy(server, fromClient)
		if half, ok := server.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			hangUp()
		}
	}()
	_, _ = io.Copy(client, server)
}
