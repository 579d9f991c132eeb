package enforce_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

func ExampleGate_Transport() {
	internal := httptest.NewServer(http.NotFoundHandler())
	defer internal.Close()
	dir, _ := os.MkdirTemp("", "stilegate")
	defer os.RemoveAll(dir)
	pol, _ := policy.Compile([]byte("name: web\ndefault: allow"))
	gate, err := enforce.Open(context.Background(), enforce.Config{Policy: pol, Dir: dir})
	if err != nil {
		log.Print(err)
		return
	}
	defer gate.Close()
	ctx, session, _ := gate.Start(context.Background(), enforce.SessionConfig{Agent: "reader"})
	defer session.Close()

	client := &http.Client{Transport: gate.Transport(nil)}
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, internal.URL, nil)
	resp, err := client.Do(req)
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		fmt.Println(refusal.Verdict, refusal.Rule)
	} else if err == nil {
		resp.Body.Close()
	}
	// Output: deny guard:address
}
