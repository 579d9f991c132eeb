package server_test

import (
	"context"
	"fmt"
	"log"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/verdict"
)

func Example() {
	ctx := context.Background()
	var gate *enforce.Gate // from enforce.Open
	secret, err := server.Issue(ctx, gate, server.Credential{Agent: verdict.Agent{ID: "support-1", Role: "support"}})
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.Listen(ctx, gate, server.Config{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("curl -H 'Authorization: Bearer %s' -d '{\"tool\": \"search\"}' %s/v1/decisions\n", secret, s.URL())
	log.Print(s.Serve(ctx))
}
