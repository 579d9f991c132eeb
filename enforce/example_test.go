package enforce_test

import (
	"context"
	"fmt"
	"os"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

func Example() {
	pol, err := policy.Compile([]byte(`
name: support-desk
default: allow
rules:
  - id: refund-ceiling
    when: tool == "refund" && args.amount > 500
    verdict: deny
    reason: Refunds above 500 go through the finance system.
`))
	if err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	gate, err := enforce.Open(context.Background(), enforce.Config{Policy: pol, Dir: dir})
	if err != nil {
		panic(err)
	}
	defer gate.Close()

	type order struct {
		Amount int `json:"amount"`
	}
	refund := enforce.Tool(gate, "refund", func(_ context.Context, o order) (string, error) {
		return fmt.Sprint("refunded ", o.Amount), nil
	})

	ctx, session, err := gate.Start(context.Background(), enforce.SessionConfig{Agent: "support-1"})
	if err != nil {
		panic(err)
	}
	defer session.Close()
	fmt.Println(refund(ctx, order{Amount: 20}))
	_, err = refund(ctx, order{Amount: 900})
	fmt.Println(err)
	// Output:
	// refunded 20 <nil>
	// refund denied (refund-ceiling): Refunds above 500 go through the finance system.
}
