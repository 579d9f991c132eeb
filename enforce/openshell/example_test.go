package openshell_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/openshell"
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
	gate := must(enforce.Open(ctx, enforce.Config{Dir: dir, Policy: must(policy.Compile([]byte(`
name: lab
roles: {coder: {hosts: ["*.example.com"]}}`)))}))
	defer gate.Close()

	hooks := must(openshell.Open(ctx, gate, openshell.Config{Gateway: "lab", Keys: "testdata/gateway.pem", Roles: []string{"coder"}}))
	defer hooks.Close()
	server := httptest.NewUnstartedServer(hooks)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	// A caller without the gateway's token gets gRPC's status "unauthenticated".
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/openshell.middleware.v1.SupervisorMiddleware/Describe", nil))
	req.Header.Set("Content-Type", "application/grpc")
	resp, err := server.Client().Do(req)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	must(io.ReadAll(resp.Body))
	fmt.Println(resp.Trailer.Get("Grpc-Status"))
	// Output: 16
}
