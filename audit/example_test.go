package audit_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

func Example() {
	ctx, secret := context.Background(), make([]byte, 32)
	rand.Read(secret)
	storage := audit.Memory() // or audit.Dir(".stilegate")

	record, err := audit.Open(ctx, storage, audit.Options{Secret: secret})
	if err != nil {
		log.Fatal(err)
	}
	decision := &audit.Decision{Tool: "refund", Verdict: verdict.Allow, Rule: "default"}
	if _, err := record.Decide(decision, &audit.Content{Args: []byte(`{"amount":20,"api_key":"k-1"}`)}); err != nil {
		log.Fatal(err) // not recorded, so the call must not run
	}
	if err := record.Close(); err != nil {
		log.Fatal(err)
	}

	for entry, err := range audit.Read(ctx, storage, audit.Query{Secret: secret}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(entry.Index, entry.Decision.Tool, entry.Decision.Verdict, string(entry.Content.Args))
	}
	report, err := audit.Verify(ctx, storage, audit.VerifyOptions{})
	fmt.Println(report.Size, err)
	// Output:
	// 0 refund allow {"amount":20,"api_key":"[masked]"}
	// 1 <nil>
}
