package openshell_test

import (
	"context"
	"log"
	"net/http"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/openshell"
)

func Example() {
	var gate *enforce.Gate // from enforce.Open
	hooks, err := openshell.Open(context.Background(), gate, openshell.Config{Gateway: "lab", Keys: "gateway.pem", Roles: []string{"coder"}})
	if err != nil {
		log.Fatal(err)
	}
	defer hooks.Close()
	server := &http.Server{Addr: "127.0.0.1:7421", Handler: hooks, ReadHeaderTimeout: 10 * time.Second}
	log.Print(server.ListenAndServeTLS("cert.pem", "key.pem"))
}
