// Package server puts a gate on the network: the console, the query API, the
// MCP gateway, OpenShell's hooks, and endpoints for health and metrics.
//
// It listens on loopback unless it is given another address, and then only with
// TLS. A program proves who it is with a [Credential], which decides its session:
// only an enforcer's requests can name another agent or state facts.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/enforce/internal/pace"
	"github.com/stilegate/stilegate/enforce/internal/pool"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/enforce/openshell"
)

// Config says where a server listens and what it serves. Its zero value serves
// the console and the query API on [DefaultAddress].
type Config struct {
	// Address is an IP address, or localhost, and a port. Any but loopback needs TLS.
	Address string
	TLS     *tls.Config
	Console console.Config
	// Access, if set, also requires a Cloudflare Access token.
	Access *Access
	// MCP, if set, is served at /mcp.
	MCP *mcp.Config
	// OpenShell, if set, is served at OpenShellAddress, by default [DefaultOpenShellAddress].
	// It has a listener of its own, so that sandboxes need no way to the console.
	OpenShell        *openshell.Config
	OpenShellAddress string
	// Telemetry, if set, is served at /metrics.
	Telemetry *Telemetry

	// MaxConnections caps those open on each listener, by default at 4,096.
	MaxConnections int
	// Rate caps each credential's calls a second, by default at 50,000.
	Rate int
	// MaxSessions caps those kept open, by default at 10,000. Closing one loses nothing.
	MaxSessions int
}

// A Server serves one gate, which must outlast it.
type Server struct {
	gate      *enforce.Gate
	config    Config
	doors     []*door
	sessions  *pool.Pool
	callers   *callers
	strangers *pace.Limiter // of bad credentials
	askers    *pace.Limiter // of what needs none

	stop    context.CancelFunc // ends what runs in the background
	streams []func() error     // end long-lived responses
	closing sync.Once
	err     error
}

// Listen binds the server's addresses. Call [Server.Serve] or [Server.Close] next.
func Listen(ctx context.Context, gate *enforce.Gate, config Config) (_ *Server, err error) {
	if min(config.MaxConnections, config.Rate, config.MaxSessions) < 0 {
		return nil, errors.New("a limit cannot be negative")
	}
	config.MaxConnections, config.Rate = cmp.Or(config.MaxConnections, 4096), cmp.Or(config.Rate, 50_000)
	config.MaxSessions = cmp.Or(config.MaxSessions, pool.DefaultSize)
	s := &Server{gate: gate, config: config, strangers: pace.New(), askers: pace.New(), sessions: pool.New(gate, config.MaxSessions)}
	s.callers = watchCallers(gate.Store(), config.Rate, s.sessions.Drop)
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	defer context.AfterFunc(ctx, stop)()
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()

	front, err := s.listen(ctx, cmp.Or(config.Address, DefaultAddress))
	if err != nil {
		return nil, err
	}
	front.server.ReadTimeout = time.Minute
	if front.server.Handler, err = s.routes(background, front); err != nil {
		return nil, err
	}
	if config.OpenShell == nil {
		return s, nil
	}
	side, err := s.listen(ctx, cmp.Or(config.OpenShellAddress, DefaultOpenShellAddress))
	if err != nil {
		return nil, err
	}
	hooks, err := openshell.Open(ctx, gate, *config.OpenShell)
	if err != nil {
		return nil, err
	}
	side.server.Handler, s.streams = hooks, append(s.streams, hooks.Close)
	return s, nil
}

// OpenShellURL returns where OpenShell's hooks are, or "" if they are not served.
func (s *Server) OpenShellURL() string {
	if s.config.OpenShell == nil {
		return ""
	}
	return s.doors[1].url
}

// URL returns where the console and the query API are.
func (s *Server) URL() string { return s.doors[0].url }

// Serve answers requests until ctx ends or a listener fails, and then closes the server.
func (s *Server) Serve(ctx context.Context) (err error) {
	failed := make(chan error, len(s.doors))
	for _, d := range s.doors {
		go func() { failed <- d.serve() }()
	}
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	return errors.Join(err, s.Close())
}

const shutdownGrace = 10 * time.Second

// Close stops listening, gives requests ten seconds to finish, and closes their sessions.
func (s *Server) Close() error {
	s.closing.Do(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
		defer cancel()
		var shutting sync.WaitGroup
		for _, d := range s.doors {
			shutting.Go(func() { d.shut(ctx) })
		}
		for _, end := range s.streams {
			s.err = errors.Join(s.err, end())
		}
		shutting.Wait()
		s.stop()
		s.callers.close()
		s.err = errors.Join(s.err, s.sessions.Close())
	})
	return s.err
}
