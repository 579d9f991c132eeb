// Taint shows two harmless tools that would leak a secret together.
package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const rules = `
name: helpdesk
default: allow
sources:
  - {label: customer-data, when: tool == "read_customer"}
inside:
  tools: [read_customer]
`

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
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "support-1"})
	if err != nil {
		return err
	}
	defer session.Close()

	readCustomer := enforce.Tool(gate, "read_customer", func(_ context.Context, id string) (string, error) {
		return "Customer " + id + " pays from account 4417-0093-2210 and is 90 days late.", nil
	})
	post := enforce.Tool(gate, "post", func(context.Context, string) (string, error) { return "posted", nil })
	try := func(what, text string) {
		answer, err := post(ctx, text)
		if err != nil {
			answer = err.Error()
		}
		fmt.Printf("%s\n    %s\n", what, answer)
	}

	try("Before reading anything:", "We are open until six.")
	record, err := readCustomer(ctx, "C7")
	if err != nil {
		return err
	}
	try("The record, in base64:", base64.StdEncoding.EncodeToString([]byte(record)))
	try("The record, reworded:", "One of our customers is three months behind.")
	return nil
}
