package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// Config says what a gateway fronts.
type Config struct {
	Servers []Server
	// Wait is the longest that a held call waits before the model is told so. By
	// default it waits while the client does.
	Wait time.Duration
	// Logger hears of servers that stop and tools that are withheld. The default is [slog.Default].
	Logger *slog.Logger
}

// A Gateway is one MCP server that stands for several. All of its clients share
// one connection to each of them.
type Gateway struct {
	*checkpoint
	log       *slog.Logger
	upstreams []*upstream
	front     *sdk.Server
	clients   clients

	publishing sync.Mutex
	published  atomic.Pointer[directory]
}

var identity = &sdk.Implementation{Name: "stilegate", Version: "1"}

// Open starts or dials the servers, and reads what they offer. It fails if none
// can be reached; otherwise it keeps trying those that cannot.
func Open(ctx context.Context, gate *enforce.Gate, config Config) (*Gateway, error) {
	g := &Gateway{checkpoint: newCheckpoint(gate, config.Wait), log: cmp.Or(config.Logger, slog.Default())}
	if err := g.addUpstreams(config.Servers); err != nil {
		return nil, err
	}
	g.clients.byUser = map[string][]*sdk.ServerSession{}
	g.published.Store(new(directory))
	for _, u := range g.upstreams {
		g.running.Go(u.keepUp)
	}
	options := g.options()
	var failures []error
	for _, u := range g.upstreams {
		l, err := u.first.wait(ctx)
		if err != nil {
			failures = append(failures, fmt.Errorf("server %q: %w", u.Name, err))
		}
		advertise(options, l)
	}
	if len(failures) == len(g.upstreams) || ctx.Err() != nil {
		return nil, errors.Join(append(failures, ctx.Err(), g.Close())...)
	}
	for _, err := range failures {
		g.log.Warn("an MCP server could not be reached, and will be tried again", "error", err)
	}
	g.publishing.Lock()
	g.front = sdk.NewServer(identity, options)
	g.front.AddReceivingMiddleware(g.receive)
	g.front.AddSendingMiddleware(labelSent)
	g.publishing.Unlock()
	g.publish()
	return g, nil
}

var unfitForNames = regexp.MustCompile(`[^A-Za-z0-9_-]+|__+|_$`)

func (g *Gateway) addUpstreams(servers []Server) error {
	if len(servers) == 0 {
		return errors.New("there is no MCP server to front")
	}
	for _, s := range servers {
		if err := s.check(); err != nil {
			return fmt.Errorf("server %q: %w", s.Name, err)
		}
		u := newUpstream(g, s, unfitForNames.ReplaceAllString(cmp.Or(s.Name, "server"), "-")+"__")
		if i := slices.IndexFunc(g.upstreams, func(other *upstream) bool { return other.prefix == u.prefix }); i >= 0 {
			return fmt.Errorf("servers %q and %q would give their tools the same prefix: rename one", g.upstreams[i].Name, s.Name)
		}
		g.upstreams = append(g.upstreams, u)
	}
	return nil
}

func (g *Gateway) options() *sdk.ServerOptions {
	return &sdk.ServerOptions{
		Capabilities:       &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
		SetCacheable:       func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { *c = private },
		CompletionHandler:  g.complete,
		SubscribeHandler:   g.subscribe,
		UnsubscribeHandler: func(context.Context, *sdk.UnsubscribeRequest) error { return nil }, // others may still listen
	}
}

// advertise adds what a server can do. One that is not there yet may turn out to do anything.
func advertise(options *sdk.ServerOptions, l *link) {
	all, its := options.Capabilities, new(sdk.ServerCapabilities)
	if l != nil {
		its = l.capabilities()
	}
	if l == nil || its.Prompts != nil {
		all.Prompts = &sdk.PromptCapabilities{ListChanged: true}
	}
	if l == nil || its.Resources != nil {
		all.Resources = &sdk.ResourceCapabilities{ListChanged: true}
	}
	all.Logging = cmp.Or(all.Logging, its.Logging) //nolint:staticcheck // servers still log
}

// Serve serves one client as the session in ctx, until the client leaves or ctx
// ends. A nil transport is standard input and output.
func (g *Gateway) Serve(ctx context.Context, transport sdk.Transport) error {
	if g.gate.Session(ctx) == nil {
		return errNoSession
	}
	presence, leave := context.WithCancel(ctx)
	defer leave()
	if transport == nil {
		transport = ownStdio(leave)
	}
	client, err := g.front.Connect(context.WithValue(ctx, presenceKey{}, presence), transport, nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	return client.Wait()
}

// Close ends the calls in flight, the clients' connections and the servers'
// processes. Close the gate after it.
func (g *Gateway) Close() error {
	g.close()
	if g.front != nil {
		for client := range g.front.Sessions() {
			_ = client.Close() // its error is why the client left
		}
	}
	return nil
}
