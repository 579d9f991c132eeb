package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// revisionVariable makes this program, or its test, an MCP server of one
// revision of the protocol, so that every hop of a call speaks the same.
const revisionVariable = "BENCH_MCP_SERVER"

type order struct {
	ID     string `json:"order_id"`
	Amount int    `json:"amount"`
}

func init() {
	revision := os.Getenv(revisionVariable)
	if revision == "" {
		return
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "orders"}, &sdk.ServerOptions{SupportedProtocolVersions: []string{revision}})
	if os.Args[len(os.Args)-1] == "relay" {
		relayTo(server, revision)
	} else {
		sdk.AddTool(server, &sdk.Tool{Name: "refund"}, func(_ context.Context, _ *sdk.CallToolRequest, o order) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "refunded " + o.ID}}}, nil, nil
		})
	}
	check(server.Run(context.Background(), &sdk.StdioTransport{}))
	os.Exit(0)
}

// relayTo makes front a second hop that checks and records nothing.
func relayTo(front *sdk.Server, revision string) {
	back := must(sdk.NewClient(&sdk.Implementation{Name: "relay"}, nil).Connect(context.Background(),
		&sdk.CommandTransport{Command: exec.Command(must(os.Executable()))}, &sdk.ClientSessionOptions{ProtocolVersion: revision}))
	front.AddTool(&sdk.Tool{Name: "refund", InputSchema: object{"type": "object"}}, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return back.CallTool(ctx, &sdk.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
	})
}

// gateway sets a call through "stilegate mcp" against one straight to the same
// server. Client, gateway and server are a process each, on standard input and output.
func gateway(b *bench) {
	dir, server := b.folder(), must(os.Executable())
	program := b.program()
	check(os.WriteFile(filepath.Join(dir, "stilegate.yaml"), []byte(`
name: bench
default: allow
roles: {clerk: {tools: [refund]}}
rules: [{id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny}]`), 0o600))

	var args [variety]json.RawMessage
	for i := range args {
		args[i] = must(json.Marshal(order{fmt.Sprint("A-", i), i % 500}))
	}
	b.turn, b.rounds = b.turn/2, b.rounds*4 // three processes on few cores are noisy
	for _, revision := range []string{"2026-07-28", "2025-11-25"} {
		through := func(name string, cmd *exec.Cmd) (contender, *sdk.ClientSession) {
			cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), revisionVariable+"="+revision), os.Stderr
			client := must(sdk.NewClient(&sdk.Implementation{Name: "bench"}, nil).
				Connect(b.ctx, &sdk.CommandTransport{Command: cmd}, &sdk.ClientSessionOptions{ProtocolVersion: revision}))
			call := func(i int) string {
				result := must(client.CallTool(b.ctx, &sdk.CallToolParams{Name: "refund", Arguments: args[i%variety]}))
				expect("whether the call failed", result.IsError, false)
				return result.Content[0].(*sdk.TextContent).Text
			}
			expect("the answer", call(7), "refunded A-7")
			n := 0 // across turns, so that the loop guard sees new calls
			return each(name, func(int) { n++; call(n) }), client
		}
		gated, first := through("the gateway", exec.Command(program, "mcp", "--buffered", "--role", "clerk", "--env", revisionVariable, "--", server))
		direct, second := through("a direct call", exec.Command(server))
		relayed, third := through("the SDK's relay", exec.Command(server, "relay"))
		times := b.race(gated, direct, relayed)
		b.within("An MCP call through the gateway, revision "+revision, times[0], times[1], 2.2)
		b.beside("The same, against a relay on the SDK with no gate", times[0], times[2])
		check(errors.Join(first.Close(), second.Close(), third.Close()))
	}
}
