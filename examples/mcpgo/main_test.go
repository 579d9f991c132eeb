package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcpgogate"
	"github.com/stilegate/stilegate/examples/internal/desk/desktest"
)

func TestAgent(t *testing.T) { desktest.Test(t, agent) }

func TestOverHTTP(t *testing.T) {
	desktest.Test(t, func(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
		session := gate.Session(ctx)
		host := httptest.NewServer(server.NewStreamableHTTPServer(newServer(gate), server.WithHTTPContextFunc(
			func(ctx context.Context, _ *http.Request) context.Context {
				return enforce.WaitForApproval(session.Context(ctx))
			})))
		defer host.Close()
		tools, err := client.NewStreamableHttpClient(host.URL)
		require.NoError(t, err)
		defer tools.Close()
		return converse(ctx, tools, openai.NewClient(
			option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)}), option.WithBaseURL(modelURL), option.WithAPIKey("unused")))
	})
}

func TestHandlersSeeWhatWasJudgedAndRulesWhatTheyReturn(t *testing.T) {
	ctx, gate := desktest.Open(t, `
rules: [{id: cap, verdict: conditional, conditions: {set: {limit: "10"}}}]
sources: [{label: rows, when: 'result.contains("10 rows")'}]`)
	handler := mcpgogate.Middleware(gate)(func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(req.GetInt("limit", 0), " rows")}}}, nil
	})
	req := mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "query", Arguments: map[string]any{"limit": 5000}}}

	result, err := handler(ctx, req)
	require.NoError(t, err)
	assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: "10 rows"}}, result.Content)
	assert.Equal(t, []string{"rows"}, gate.Session(ctx).Labels())

	result, err = handler(t.Context(), req)
	require.NoError(t, err)
	assert.True(t, result.IsError)
	assert.Contains(t, textOf(result), "guard:session")
}
