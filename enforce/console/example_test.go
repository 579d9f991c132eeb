package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/policy"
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
	gate := must(enforce.Open(ctx, enforce.Config{Dir: dir, Policy: must(policy.Compile([]byte("name: shop")))}))
	defer gate.Close()

	mux := http.NewServeMux()
	mux.Handle("/console/", http.StripPrefix("/console", console.New(gate, console.Config{State: &enforce.Config{Dir: dir}})))

	// The policy lists no people, so the link is for the state's owner.
	link := must(console.Link(ctx, gate, nil, "http://127.0.0.1:8080/console/"))
	page, _, _ := strings.Cut(link, "?") // the rest is its secret
	fmt.Println(page)
	// Output: http://127.0.0.1:8080/console/#signin
}
