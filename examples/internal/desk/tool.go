package desk

import (
	"context"
	"encoding/json"
	"fmt"
)

// An Order is the input of [Refund].
type Order struct {
	ID     string  `json:"order_id"`
	Amount float64 `json:"amount"`
}

// Refund is the desk's tool. It knows nothing of the gate.
func Refund(_ context.Context, order Order) (string, error) {
	Transcript.Printf("tool pays: %v", order.Amount)
	return fmt.Sprintf("refunded %v on %s", order.Amount, order.ID), nil
}

// Tool finds a tool for a loop that has the model's arguments as JSON.
func Tool(name string) func(context.Context, json.RawMessage) ([]byte, error) {
	return func(ctx context.Context, args json.RawMessage) ([]byte, error) {
		if name != "refund" {
			return nil, fmt.Errorf("there is no tool %q", name)
		}
		var order Order
		if err := json.Unmarshal(args, &order); err != nil {
			return nil, err
		}
		result, err := Refund(ctx, order)
		return []byte(result), err
	}
}
