package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/jackc/pgx/v5/pgxpool"

	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	pgstore "github.com/stilegate/stilegate/store/postgres"
)

const rules = `
name: support-fleet
default: allow
tools:
  close_account: {irreversible: true}
sources:
  - {label: customer-data, when: tool == "read_customer"}
inside:
  tools: [read_customer, refund, close_account]
budgets:
  - {id: refunds, when: tool == "refund", amount: args.amount, cap: 100, per: fleet, window: 24h}
`

const record = "Customer C7 pays from account 4417-0093-2210 and is 90 days late."

// withFleet is all that sets a fleet's gate apart: Store, Log and Secret.
func withFleet(ctx context.Context, use func(enforce.Config) error) error {
	pool, err := pgxpool.New(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	defer pool.Close()
	var config enforce.Config
	if config.Secret, err = hex.DecodeString(os.Getenv("STILEGATE_SECRET")); err != nil {
		return err
	}
	if config.Log, err = pglog.Open(ctx, pool); err != nil {
		return err
	}
	if config.Store, err = pgstore.Open(ctx, pool); err != nil {
		return err
	}
	defer config.Store.Close()
	return use(config)
}

// A request is one tool call in a conversation.
type request struct {
	Session, Tool string
	Args          json.RawMessage
}

// serve is a node. It answers requests on its standard input, as a real one would over HTTP.
func serve(ctx context.Context, config enforce.Config) (err error) {
	if config.Policy, err = policy.Compile([]byte(rules)); err != nil {
		return err
	}
	gate, err := enforce.Open(ctx, config)
	if err != nil {
		return err
	}
	for requests := json.NewDecoder(os.Stdin); ; {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return gate.Close()
		} else if err != nil {
			return errors.Join(err, gate.Close())
		}
		answer, err := call(ctx, gate, r)
		if err != nil {
			answer = []byte(err.Error())
		}
		fmt.Printf("%s\n", answer)
	}
}

func call(ctx context.Context, gate *enforce.Gate, r request) ([]byte, error) {
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: r.Session, Agent: "support-1"})
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return gate.Do(ctx, r.Tool, r.Args, func(context.Context, json.RawMessage) ([]byte, error) {
		if r.Tool == "read_customer" {
			return []byte(record), nil
		}
		return []byte("done"), nil
	})
}
