package server_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/enforce/server"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	r.Host = "gate.example" // as behind a tunnel
	return http.DefaultTransport.RoundTrip(r)
}

func TestMCP(t *testing.T) {
	var ran atomic.Int32
	tools := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"refund", "wire"} {
		sdk.AddTool(tools, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, map[string]any) (*sdk.CallToolResult, any, error) {
			ran.Add(1)
			return &sdk.CallToolResult{}, nil, nil
		})
	}
	upstream := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, nil))
	t.Cleanup(upstream.Close)
	telemetry, err := server.NewTelemetry(t.Context(), "")
	require.NoError(t, err)
	s := newSite(t, server.Config{Telemetry: telemetry, MCP: &mcp.Config{Servers: []mcp.Server{{Name: "shop", URL: upstream.URL}}}})
	assert.Regexp(t, `^401`, s.send("", "/mcp", `{}`))
	assert.Regexp(t, `^403 .*--mcp`, s.send(s.issue(server.Credential{}), "/mcp", `{}`))

	secret := s.issue(server.Credential{MCP: true})
	client, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: s.server.URL() + "/mcp", HTTPClient: &http.Client{Transport: bearer(secret)}}, nil)
	require.NoError(t, err)
	defer client.Close()
	result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "refund", Arguments: map[string]any{"amount": 400}})
	require.NoError(t, err)
	assert.False(t, result.IsError)
	assert.Regexp(t, no("budget:refunds"), s.send(secret, evaluation, object(asAda, call("refund", `{"amount": 400}`))))

	// A call that waits for approval does not outlive its credential.
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = client.CallTool(t.Context(), &sdk.CallToolParams{Name: "wire"})
	}()
	var id string
	require.Eventually(t, func() bool {
		held, _ := s.Inbox().List(t.Context(), "", 1)
		for _, h := range held {
			id = h.ID
		}
		return id != ""
	}, time.Minute, 5*time.Millisecond)
	require.NoError(t, server.Revoke(t.Context(), s.Gate, secret))
	_, err = s.Inbox().Approve(t.Context(), id, nil)
	require.NoError(t, err)
	<-ended
	assert.EqualValues(t, 1, ran.Load())
}
