package approval_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func Example() {
	pol, err := policy.Compile([]byte("{name: desk, default: allow, tools: {pay: {irreversible: true}}}"))
	check(err)
	state := store.NewMemory()
	defer state.Close()
	gate, err := enforce.Open(context.Background(), enforce.Config{Policy: pol, Store: state, Log: audit.Memory(), Secret: make([]byte, 32)})
	check(err)
	defer gate.Close()
	ctx, session, err := gate.Start(context.Background(), enforce.SessionConfig{ID: "chat-1", Agent: "clerk-1"})
	check(err)
	defer session.Close()

	pay := func() {
		_, err := gate.Do(ctx, "pay", `{"amount":900}`, func(_ context.Context, args json.RawMessage) ([]byte, error) {
			fmt.Println("paid", string(args))
			return nil, nil
		})
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
			fmt.Println("held for", approval.Describe(refusal.Needs))
		}
	}
	pay()

	// In a policy without people, whoever owns the state decides, with no key.
	waiting, err := gate.Inbox().List(ctx, "", 0)
	check(err)
	_, err = gate.Inbox().Approve(ctx, waiting[0].ID, nil)
	check(err)
	pay()
	pay()
	// Output:
	// held for a person
	// paid {"amount":900}
	// held for a person
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
