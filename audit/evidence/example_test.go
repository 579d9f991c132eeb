package evidence_test

import (
	"context"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/verdict"
)

func ExampleProve() {
	ctx, storage := context.Background(), audit.Memory()
	entries, err := audit.Open(ctx, storage, audit.Options{Secret: make([]byte, 32)})
	if err != nil {
		log.Fatal(err)
	}
	receipt, _ := entries.Decide(&audit.Decision{Tool: "refund", Verdict: verdict.Deny, Rule: "ceiling"}, nil)
	if err := entries.Close(); err != nil {
		log.Fatal(err)
	}
	key, _ := audit.Key(ctx, storage)
	proof, _ := evidence.Prove(ctx, storage, receipt.ID.String(), nil)

	// The assessor needs only the proof and the key.
	proven, err := proof.Check(key)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(proven.Decision.Tool, proven.Decision.Verdict, proven.Decision.Rule)
	// Output: refund deny ceiling
}
