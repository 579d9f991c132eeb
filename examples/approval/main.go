// Approval shows a payment that is tried three times, approved once and paid
// once. The gate is closed and opened again between the tries, as by a restart.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const rules = `
name: accounts-payable
default: allow
tools:
  pay: {irreversible: true}
`

type payment struct {
	To     string `json:"to"`
	Amount int    `json:"amount"`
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
	dir, err := os.MkdirTemp("", "approval")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	config := enforce.Config{Policy: pol, Dir: dir}

	if err := errors.Join(try(ctx, config, 1), try(ctx, config, 2), approve(ctx, dir)); err != nil {
		return err
	}
	return try(ctx, config, 3)
}

// try is the agent's process: it starts, tries to pay, and ends.
func try(ctx context.Context, config enforce.Config, n int) error {
	gate, err := enforce.Open(ctx, config)
	if err != nil {
		return err
	}
	defer gate.Close()
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: "invoice-7", Agent: "payer-1"})
	if err != nil {
		return err
	}
	defer session.Close()

	pay := enforce.Tool(gate, "pay", func(_ context.Context, p payment) (string, error) {
		return fmt.Sprintf("paid %d to %s", p.Amount, p.To), nil
	})
	answer, err := pay(ctx, payment{To: "supplier-12", Amount: 900})
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		answer, err = "held as "+refusal.ID, nil
	}
	fmt.Printf("try %d: %s\n", n, answer)
	return err
}

// approve does what a person does with "stilegate approvals" or the console.
func approve(ctx context.Context, dir string) error {
	gate, err := enforce.Attach(ctx, enforce.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer gate.Close()
	waiting, err := gate.Inbox().List(ctx, "", 0)
	if err != nil {
		return err
	}
	held := waiting[0]
	fmt.Printf("inbox: %d request; approving %s %s\n", len(waiting), held.Tool, held.Args)
	_, err = gate.Inbox().Approve(ctx, held.ID, nil) // a policy without people needs no key
	return err
}
