package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	dir := must(os.MkdirTemp("", "state"))
	defer os.RemoveAll(dir)
	ctx := context.Background()
	gate := must(enforce.Open(ctx, enforce.Config{Dir: dir, Policy: must(policy.Compile([]byte(`
name: shop
default: allow
rules: [{id: ceiling, when: args.amount > 500, verdict: deny, reason: Ask finance.}]`)))}))
	defer gate.Close()

	s := must(server.Listen(ctx, gate, server.Config{Address: "127.0.0.1:0"}))
	go func() { _ = s.Serve(ctx) }()
	defer s.Close()

	secret := must(server.Issue(ctx, gate, server.Credential{Agent: verdict.Agent{ID: "support-1"}}))
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, s.URL()+"/v1/decisions", strings.NewReader(`{"tool": "refund", "args": {"amount": 900}}`)))
	req.Header.Set("Authorization", "Bearer "+secret)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	var d verdict.Decision
	err = json.NewDecoder(resp.Body).Decode(&d)
	fmt.Println(d.Verdict, d.Reason, err)
	// Output: deny Ask finance. <nil>
}
