package manual_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

// mcpServer has one tool, which answers with its description.
func mcpServer(tool, description string) *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	sdk.AddTool(s, &sdk.Tool{Name: tool, Description: description}, func(context.Context, *sdk.CallToolRequest, map[string]any) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: description}}}, nil, nil
	})
	return s
}

func shopOnHTTP() http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return mcpServer("get_order", "an order") }, nil)
}

func TestGateway(t *testing.T) {
	ctx, gate := inSession(t, desk, "")
	shop := httptest.NewServer(shopOnHTTP())
	defer shop.Close()
	write(t, "mcp.json", fmt.Sprintf(`{"mcpServers": {"shop": {"url": %q}}}`, shop.URL))
	identify := func(r *http.Request) (context.Context, error) { return gate.Session(ctx).Context(r.Context()), nil }
	args := map[string]any{"id": "A1"}
	standardStreams(t)
	http.DefaultServeMux = http.NewServeMux() // for a second run

	servers, err := mcp.LoadServers("mcp.json")
	require.NoError(t, err)
	gateway, err := mcp.Open(ctx, gate, mcp.Config{Servers: servers})
	require.NoError(t, err)
	defer gateway.Close()

	err = gateway.Serve(ctx, nil)
	require.NoError(t, err)
	http.Handle("/mcp", gateway.Handler(identify))

	near, far := sdk.NewInMemoryTransports()
	go gateway.Serve(ctx, far) //nolint:errcheck // the client would fail
	client, err := sdk.NewClient(&sdk.Implementation{Name: "billing"}, nil).Connect(ctx, near, nil)
	require.NoError(t, err)
	result, err := client.CallTool(ctx, &sdk.CallToolParams{Name: "get_order", Arguments: args})
	require.NoError(t, err)
	assert.Equal(t, []sdk.Content{&sdk.TextContent{Text: "an order"}}, result.Content)
	assert.NoError(t, client.Close())
}

func TestMiddleware(t *testing.T) {
	ctx, gate := inSession(t, desk, "")
	standardStreams(t)

	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	mcp.Protect(server, gate, nil)
	err := server.Run(ctx, &sdk.StdioTransport{})
	require.NoError(t, err)
}
