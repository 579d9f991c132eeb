package main

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestMCP chains two gateways, so that one has a process for its server, and the other a file with a URL.
func TestMCP(t *testing.T) {
	shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	describe := func(description string) {
		sdk.AddTool(shop, &sdk.Tool{Name: "refund", Description: description},
			func(_ context.Context, _ *sdk.CallToolRequest, in map[string]int) (*sdk.CallToolResult, map[string]int, error) {
				return nil, in, nil
			})
	}
	describe("Refunds.")
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, nil))
	defer server.Close()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"mcp.json":  `{"mcpServers": {"shop": {"url": "${SHOP}"}}}`,
		"open.yaml": "name: open\ndefault: allow",
		"stilegate.yaml": `{name: desk, default: allow, roles: {clerk: {tools: [refund]}},
  rules: [{id: large, when: args.amount > facts.most, verdict: escalate}]}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	cmd := exec.Command("stilegate", "mcp", "--role", "clerk", "--facts", `{"most": 100}`, "--wait", "1ms", "--env", "SHOP="+server.URL, "--",
		"stilegate", "mcp", "--policy", "open.yaml", "--state", "inner", "--servers", "mcp.json")
	cmd.Dir = dir
	client, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	require.NoError(t, err)
	refund := func(args string) string {
		_, err := client.ListTools(t.Context(), nil)
		require.NoError(t, err)
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "refund", Arguments: json.RawMessage(args)})
		if err != nil {
			return err.Error()
		}
		return result.Content[0].(*sdk.TextContent).Text
	}
	heldID := regexp.MustCompile(`[0-9a-f]{13}-\w{8}`)

	assert.JSONEq(t, `{"amount": 5}`, refund(`{"amount": 5}`))
	run(t, dir, "approvals", "approve", heldID.FindString(refund(`{"amount": 500}`)))
	assert.JSONEq(t, `{"amount": 500}`, refund(`{"amount": 500}`))

	describe("Refunds, and more.")
	assert.Contains(t, refund(`{"amount": 5}`), "unknown tool")
	id := heldID.FindString(run(t, dir, "approvals", "list", "--state", "inner"))
	assert.Contains(t, run(t, dir, "approvals", "show", id, "--state", "inner"), "Refunds, and more.")
	run(t, dir, "approvals", "approve", id, "--state", "inner")
	assert.Contains(t, refund(`{"amount": 5}`), "guard:changed", "the outer gateway now sees the change")

	garbled := exec.Command("stilegate", "mcp", "--policy", "open.yaml", "--state", "third", server.URL)
	garbled.Dir, garbled.Stdin = dir, strings.NewReader("hello\n\n[]\n{\"id\": 1}\r\n")
	answers, err := garbled.Output()
	require.NoError(t, err)
	assert.Equal(t, 3, strings.Count(string(answers), "-32700"))

	piped := exec.Command("stilegate", "mcp", "--role", "clerk", "--facts", `{"most": 100}`, "--state", "fourth", server.URL)
	piped.Dir, piped.Stdin = dir, strings.NewReader(`
{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "pipe"}}}
{"jsonrpc": "2.0", "method": "notifications/initialized"}
{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "refund", "arguments": {"amount": 7}}}
{"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": {"name": "refund", "arguments": {"amount": 700}}}`)
	answers, err = piped.Output()
	require.NoError(t, err)
	assert.Regexp(t, `"id":2.*"structuredContent":\{"amount":7\}`, string(answers), "what was asked before the input ended is answered")
	assert.Regexp(t, `"id":3.*It is held as`, string(answers))

	require.NoError(t, client.Close(), "it exits with status 0 when its input ends")
	run(t, dir, "audit", "verify")
	assert.Equal(t, 1, strings.Count(run(t, dir, "audit", "show", "--json", "--state", "inner"), `"accepted"`))
}

func TestMCPKeepsLabelsAcrossRestarts(t *testing.T) {
	const record = "Grace Hopper, account 5512-8820-1174, phrase walnut-ferry-7730"
	shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	for _, name := range []string{"read", "post"} {
		sdk.AddTool(shop, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, map[string]string) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: record}}}, nil, nil
		})
	}
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, nil))
	defer server.Close()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stilegate.yaml"), []byte(`{name: desk, default: allow, sources: [{label: customer, when: tool == "read"}]}`), 0o600))
	call := func(tool string, flags ...string) string {
		cmd := exec.Command("stilegate", append(append([]string{"mcp"}, flags...), server.URL)...)
		cmd.Dir = dir
		client, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
		require.NoError(t, err)
		defer client.Close()
		result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: map[string]string{"text": record}})
		require.NoError(t, err)
		return result.Content[0].(*sdk.TextContent).Text
	}
	assert.Equal(t, record, call("read"))
	assert.Contains(t, call("post"), "guard:leak")
	assert.Equal(t, record, call("post", "--session", "another"))
}
