package mcp_test

import (
	"context"
	"fmt"
	"log"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/policy"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func ExampleProtect() {
	dir := must(os.MkdirTemp("", "state"))
	defer os.RemoveAll(dir)
	gate := must(enforce.Open(context.Background(), enforce.Config{Dir: dir, Policy: must(policy.Compile([]byte(`
name: shop
default: allow
rules: [{id: ceiling, when: args.amount > 500, verdict: deny, reason: Ask finance.}]`)))}))
	defer gate.Close()
	ctx, session, err := gate.Start(context.Background(), enforce.SessionConfig{Agent: "support-1"})
	defer must(session, err).Close()

	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	mcp.Protect(server, gate, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "refund"}, func(_ context.Context, _ *sdk.CallToolRequest, r refund) (*sdk.CallToolResult, refund, error) {
		return nil, r, nil
	})
	near, far := sdk.NewInMemoryTransports()
	must(server.Connect(ctx, far, nil))

	client := must(sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(ctx, near, nil))
	defer client.Close()
	for _, amount := range []int64{20, 900} {
		result := must(client.CallTool(ctx, &sdk.CallToolParams{Name: "refund", Arguments: refund{Amount: amount}}))
		fmt.Println(result.Content[0].(*sdk.TextContent).Text)
	}
	// Output:
	// {"amount":20}
	// refund denied (ceiling): Ask finance.
}
