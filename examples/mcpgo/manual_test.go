package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcpgogate"
	"github.com/stilegate/stilegate/examples/internal/desk/desktest"
)

// The manual quotes this test.
func TestTheFrameworksPage(t *testing.T) {
	ctx, gate := desktest.Open(t, `rules: [{id: no-refunds, verdict: deny}]`)
	sessionOf := func(*http.Request) *enforce.Session { return gate.Session(ctx) }

	s := server.NewMCPServer("support-desk", "1.0.0", server.WithToolHandlerMiddleware(mcpgogate.Middleware(gate)))

	handler := server.NewStreamableHTTPServer(s, server.WithHTTPContextFunc(func(ctx context.Context, r *http.Request) context.Context {
		return enforce.WaitForApproval(sessionOf(r).Context(ctx))
	}))

	s.AddTool(mcp.NewTool("refund"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("paid"), nil
	})
	host := httptest.NewServer(handler)
	defer host.Close()
	tools, err := client.NewStreamableHttpClient(host.URL)
	require.NoError(t, err)
	defer tools.Close()
	_, err = connect(t.Context(), tools)
	require.NoError(t, err)
	result, err := tools.CallTool(t.Context(), mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "refund"}})
	require.NoError(t, err)
	assert.Contains(t, textOf(result), "refund denied (no-refunds)")
}
