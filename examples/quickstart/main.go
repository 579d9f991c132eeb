// Quickstart puts one tool behind the gate, and calls it three times.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

//go:embed stilegate.yaml
var rules []byte

type refundArgs struct {
	OrderID string  `json:"order_id"`
	Amount  float64 `json:"amount"`
}

func doRefund(_ context.Context, in refundArgs) (string, error) {
	return fmt.Sprintf("refunded %v on order %s", in.Amount, in.OrderID), nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	pol, err := policy.Compile(rules)
	if err != nil {
		return err
	}
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Dir: ".stilegate"})
	if err != nil {
		return err
	}
	defer gate.Close()

	refund := enforce.Tool(gate, "refund", doRefund)

	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "support-1"})
	if err != nil {
		return err
	}
	defer session.Close()

	for _, amount := range []float64{40, 250, 900} {
		answer, err := refund(ctx, refundArgs{OrderID: "A1", Amount: amount})
		if err != nil {
			answer = err.Error() // a refusal is written for the model to read
		}
		fmt.Printf("%4v: %s\n", amount, answer)
	}
	fmt.Println("Each decision is in the log: go run ./cmd/stilegate audit show")
	return nil
}
