package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

func ExampleLog() {
	config := enforce.Config{Store: store.NewMemory(), Log: audit.Memory(), Secret: make([]byte, 32)}
	config.Policy, _ = policy.Compile([]byte("name: desk\ndefault: allow"))
	gate, err := enforce.Open(context.Background(), config)
	if err != nil {
		log.Fatal(err)
	}
	ctx, _, _ := gate.Start(context.Background(), enforce.SessionConfig{Agent: "clerk"})
	for _, amount := range []int{60, 30, 20} {
		_, _ = gate.Do(ctx, "refund", map[string]int{"amount": amount}, func(context.Context, json.RawMessage) ([]byte, error) { return nil, nil })
	}
	gate.Close()

	config.Policy, _ = policy.Compile([]byte("name: desk\ndefault: allow\nbudgets: [{id: refunds, amount: args.amount, cap: 100, per: agent}]"))
	report, err := replay.Log(ctx, replay.Config{Config: config})
	if err != nil {
		log.Fatal(err)
	}
	for _, g := range report.Groups {
		fmt.Printf("%s: %s becomes %s for %s\n", g.Rule, g.From, g.To, g.Changes[0].Args)
	}
	// Output: budget:refunds: allow becomes deny for {"amount":20}
}
