// Budget races eight payments of 4 against a cap of 10. Exactly two are made.
package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const rules = `
name: purchasing
default: allow
budgets:
  - {id: spend, when: tool == "pay", amount: args.amount, unit: EUR, cap: 10, per: session}
`

type payment struct {
	Invoice int     `json:"invoice"`
	Amount  float64 `json:"amount"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	pol, err := policy.Compile([]byte(rules))
	if err != nil {
		return err
	}
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol})
	if err != nil {
		return err
	}
	defer gate.Close()
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "buyer-1"})
	if err != nil {
		return err
	}
	defer session.Close()

	pay := enforce.Tool(gate, "pay", func(_ context.Context, p payment) (string, error) {
		return fmt.Sprint("paid ", p.Amount), nil
	})

	var payments sync.WaitGroup
	for invoice := range 8 {
		payments.Go(func() {
			answer, err := pay(ctx, payment{Invoice: invoice, Amount: 4})
			if err != nil {
				answer = err.Error()
			}
			fmt.Println(answer)
		})
	}
	payments.Wait()

	// What is left can still be spent.
	answer, err := pay(ctx, payment{Invoice: 8, Amount: 2})
	fmt.Println(answer)
	return err
}
