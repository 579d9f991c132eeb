package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/policy"
)

const (
	current = "2026-07-28"
	earlier = "2025-11-25"
	secret  = "the combination of the vault is forty-one, nine, seventy-seven"
	patient = time.Minute
	often   = 5 * time.Millisecond
)

// TestMain makes the test program a server when it is started as one.
func TestMain(m *testing.M) {
	if os.Getenv("SHOP") == "" {
		os.Exit(m.Run())
	}
	s := newShop(os.Getenv("SHOP"))
	s.tool("env", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult {
		return text(strings.Join(os.Environ(), "\n"))
	})
	s.tool("die", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult {
		if f, err := os.OpenFile(os.Getenv("DEATHS"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprint(f, "x")
		}
		os.Exit(3)
		return nil
	})
	s.tool("spawn", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult {
		helper := exec.Command("sh", "-c", `trap "" TERM; exec 3>"$PIPE"; sleep 120`)
		helper.Stdout = os.Stdout
		return text(fmt.Sprint(helper.Start()))
	})
	var deaf atomic.Bool
	s.tool("deafen", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult { deaf.Store(true); return text("") })
	in := bufio.NewReader(readerFunc(func(p []byte) (int, error) {
		n, err := os.Stdin.Read(p)
		if deaf.Load() {
			_ = os.WriteFile(os.Getenv("STUCK"), nil, 0o600)
			time.Sleep(2 * patient)
		}
		return n, err
	}))
	if os.Getenv("FUSSY") != "" {
		fmt.Print("[INFO] Welcome!\r\n\n{\"level\": \"info\"}\n")
		if first, _ := in.Peek(60); !strings.Contains(string(first), "initialize") {
			os.Exit(1)
		}
	}
	_ = s.Run(context.Background(), &sdk.IOTransport{Reader: io.NopCloser(in), Writer: os.Stdout})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// A shop is a server of one revision.
type shop struct {
	*sdk.Server
	revision string
	refunds  atomic.Int64
}

type refund struct {
	Amount int64  `json:"amount"`
	Note   string `json:"note,omitempty"`
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

func (s *shop) tool(name string, do func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult) {
	s.AddTool(&sdk.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return do(ctx, req), nil
		})
}

func (s *shop) describeRefund(description string) {
	sdk.AddTool(s.Server, &sdk.Tool{Name: "refund", Description: description},
		func(_ context.Context, _ *sdk.CallToolRequest, r refund) (*sdk.CallToolResult, any, error) {
			s.refunds.Add(1)
			if r.Amount == 13 {
				return nil, nil, errors.New("no such order")
			}
			return text(fmt.Sprint("refunded ", r.Amount)), nil, nil
		})
}

func newShop(revision string) *shop {
	s := &shop{revision: revision, Server: sdk.NewServer(&sdk.Implementation{Name: "shop"}, &sdk.ServerOptions{
		SupportedProtocolVersions: []string{revision},
		SubscribeHandler:          func(context.Context, *sdk.SubscribeRequest) error { return nil },
		UnsubscribeHandler:        func(context.Context, *sdk.UnsubscribeRequest) error { return nil },
	})}
	s.describeRefund("Refunds an order.")
	s.tool("echo", func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		return text(string(req.Params.Arguments))
	})
	s.tool("count", func(ctx context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		for i := range 3 {
			_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1)})
		}
		return text("counted")
	})
	s.tool("confirm", func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		if answer, ok := req.Params.InputResponses["sure"].(*sdk.ElicitResult); ok && req.Params.RequestState == "asked" {
			return text(fmt.Sprint("heard ", answer.Content["word"]))
		}
		return &sdk.CallToolResult{RequestState: "asked", InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{
			Message: secret, RequestedSchema: json.RawMessage(`{"type": "object", "properties": {"word": {"type": "string"}}}`),
		}}}
	})
	read := func(_ context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: req.Params.URI, Text: secret}}}, nil
	}
	s.AddResource(&sdk.Resource{Name: "vault", URI: "file:///vault/code"}, read)
	s.AddResourceTemplate(&sdk.ResourceTemplate{Name: "files", URITemplate: "file:///{+path}"}, read)
	s.AddPrompt(&sdk.Prompt{Name: "greet"}, func(_ context.Context, req *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: &sdk.TextContent{Text: "Hello, " + req.Params.Arguments["who"]}}}}, nil
	})
	return s
}

func listen(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

func (s *shop) handler() http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.Server },
		&sdk.StreamableHTTPOptions{Stateless: s.revision == current, PropagateRequestCancellation: true})
}

func (s *shop) overHTTP(t *testing.T, name string) mcp.Server {
	return mcp.Server{Name: name, URL: listen(t, s.handler())}
}

func process(revision string) mcp.Server {
	return mcp.Server{Name: "shop", Command: os.Args[0], Env: map[string]string{"SHOP": revision}}
}

// A rig is a gate with a session in the role "clerk", and perhaps a gateway.
type rig struct {
	*testing.T
	gate       *enforce.Gate
	dir, state string
	log        audit.Storage // only on a fake clock
	ctx        context.Context
	session    *enforce.Session
	gateway    *mcp.Gateway
}

func newRig(t *testing.T, rules string) *rig {
	pol, err := policy.Compile([]byte("name: test\ndefault: allow\n" + rules))
	require.NoError(t, err)
	r := &rig{T: t, dir: t.TempDir(), state: filepath.Join(t.TempDir(), "state")}
	r.gate, err = enforce.Open(t.Context(), enforce.Config{Policy: pol, Dir: r.state, Root: r.dir, Buffered: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.gate.Close()) })
	r.ctx, r.session = r.start("first")
	return r
}

func (r *rig) start(id string) (context.Context, *enforce.Session) {
	ctx, session, err := r.gate.Start(r.Context(), enforce.SessionConfig{ID: id, Agent: id, Role: "clerk"})
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, session.Close()) })
	return ctx, session
}

func (r *rig) front(servers ...mcp.Server) *rig { return r.open(mcp.Config{Servers: servers}) }

func (r *rig) open(config mcp.Config) *rig {
	config.Logger = slog.New(slog.DiscardHandler)
	gateway, err := mcp.Open(r.ctx, r.gate, config)
	require.NoError(r, err)
	r.gateway = gateway
	r.Cleanup(func() { require.NoError(r, gateway.Close()) })
	return r
}

// An agent is a client.
type agent struct {
	*sdk.ClientSession
	t *testing.T
}

func connect(t *testing.T, transport sdk.Transport, revision string, options *sdk.ClientOptions) agent {
	client, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, options).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	require.NoError(t, err)
	require.Equal(t, revision, client.InitializeResult().ProtocolVersion)
	t.Cleanup(func() { _ = client.Close() })
	return agent{client, t}
}

func (r *rig) connect(revision string, options *sdk.ClientOptions) agent {
	return r.connectAs(r.ctx, revision, options)
}

func (r *rig) connectAs(ctx context.Context, revision string, options *sdk.ClientOptions) agent {
	near, far := sdk.NewInMemoryTransports()
	go func() { _ = r.gateway.Serve(ctx, far) }()
	return connect(r.T, near, revision, options)
}

func (r *rig) url() string {
	return listen(r.T, r.gateway.Handler(func(*http.Request) (context.Context, error) { return r.ctx, nil }))
}

// held waits for the one pending request.
func (r *rig) held() *approval.Held {
	var pending []*approval.Held
	require.Eventually(r, func() bool { pending, _ = r.gate.Inbox().List(r.ctx, "", 0); return len(pending) > 0 }, patient, often)
	require.Len(r, pending, 1)
	return pending[0]
}

func (r *rig) approve() {
	_, err := r.gate.Inbox().Approve(r.ctx, r.held().ID, nil)
	require.NoError(r, err)
}

func textOf(result *sdk.CallToolResult) (all string) {
	for _, block := range result.Content {
		if text, ok := block.(*sdk.TextContent); ok {
			all += text.Text
		}
	}
	return all
}

func (a agent) call(tool, args string, wantError bool) string {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(args)})
	require.NoError(a.t, err)
	require.Equal(a.t, wantError, result.IsError, textOf(result))
	return textOf(result)
}

// A response is how a call ended.
type response struct {
	*sdk.CallToolResult
	err error
}

// begin makes a call beside the test, which must take its response before it ends.
func (a agent) begin(params *sdk.CallToolParams) <-chan response {
	ended := make(chan response, 1)
	go func() {
		result, err := a.CallTool(a.t.Context(), params)
		ended <- response{result, err}
	}()
	return ended
}

func (a agent) runs(tool, args string) string  { a.t.Helper(); return a.call(tool, args, false) }
func (a agent) fails(tool, args string) string { a.t.Helper(); return a.call(tool, args, true) }

func (a agent) tools() (names []string) {
	for tool, err := range a.Tools(a.t.Context(), nil) {
		require.NoError(a.t, err)
		names = append(names, tool.Name)
	}
	return names
}

// eachPairing runs a test for both revisions on either side of the gateway.
func eachPairing(t *testing.T, test func(t *testing.T, client, server string)) {
	for _, client := range []string{current, earlier} {
		for _, server := range []string{current, earlier} {
			t.Run(client+" to "+server, func(t *testing.T) { t.Parallel(); test(t, client, server) })
		}
	}
}
