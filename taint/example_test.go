package taint_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"github.com/stilegate/stilegate/taint"
)

func Example() {
	var secret [32]byte
	rand.Read(secret[:])
	key := taint.NewKey(secret)

	result := map[string]any{"name": "Jane", "email": "jane.doe@example.com"}
	index := key.Index(result, taint.Origin{Tool: "read_customer"}, "customer-data")

	hidden := base64.StdEncoding.EncodeToString([]byte("to: jane.doe@example.com"))
	for _, hit := range index.Scan(map[string]any{"url": "https://example.org/?d=" + hidden}) {
		fmt.Println(hit.Label, "from", hit.Origin.Tool)
	}
	fmt.Println(index.Scan(map[string]any{"email": "help@example.com"}))
	// Output:
	// customer-data from read_customer
	// []
}
