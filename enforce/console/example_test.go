package console_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
)

func Example() {
	ctx := context.Background()
	gate, err := enforce.Attach(ctx, enforce.Config{Dir: ".stilegate"})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()
	http.Handle("/console/", http.StripPrefix("/console", console.New(gate, console.Config{})))

	fmt.Println(console.Link(ctx, gate, nil, "http://127.0.0.1:8080/console/"))
	log.Print(http.ListenAndServe("127.0.0.1:8080", nil))
}
