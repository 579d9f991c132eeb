// Handoff shows a planner that hands work to a worker in another process. The
// two share a state folder. One handoff is accepted, and one is refused.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

//go:embed stilegate.yaml
var source []byte

// An envelope is what the two processes send each other. Any transport will do.
type envelope struct {
	Signed  string // a token, or a result's receipt
	Message []byte
}

func main() {
	ctx := context.Background()
	gate := must(enforce.Open(ctx, enforce.Config{Policy: must(policy.Compile(source))}))
	defer gate.Close()
	if len(os.Args) > 1 {
		work(ctx, gate)
	} else {
		plan(ctx, gate)
	}
}

func plan(ctx context.Context, gate *enforce.Gate) {
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "planner-1", Role: "planner"})
	check(err)
	defer session.Close()

	job := enforce.Handoff{Agent: "worker-1", Role: "worker", Message: []byte("draft an offer"), Shares: map[string]any{"calls": 5}}
	token := must(session.Handoff(ctx, job))

	worker := exec.CommandContext(ctx, must(os.Executable()), "worker")
	worker.Stdin, worker.Stderr = bytes.NewReader(must(json.Marshal(envelope{token, job.Message}))), os.Stdout
	var answer envelope
	check(json.Unmarshal(must(worker.Output()), &answer))
	from := must(session.Receive(ctx, answer.Signed, answer.Message))
	fmt.Printf("planner: %s signed %q\n", from.ID, answer.Message)

	// A worker may pay, but the planner may not, and so cannot have it done.
	job.Message, job.Scope = []byte("pay the deposit"), &verdict.Scope{Tools: []string{"pay"}}
	_, err = session.Handoff(ctx, job)
	fmt.Println("planner:", err)
}

func work(ctx context.Context, gate *enforce.Gate) {
	var job envelope
	check(json.NewDecoder(os.Stdin).Decode(&job))
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "worker-1", Token: job.Signed, Message: job.Message})
	check(err)
	defer session.Close()
	fmt.Fprintf(os.Stderr, "worker: accepted %q\n", job.Message)

	tool := func(context.Context, json.RawMessage) ([]byte, error) { return []byte("Two nights for 180."), nil }
	offer := must(gate.Do(ctx, "draft", `{}`, tool))
	_, err = gate.Do(ctx, "pay", `{}`, tool)
	fmt.Fprintln(os.Stderr, "worker:", err)

	check(json.NewEncoder(os.Stdout).Encode(envelope{must(session.Result(ctx, offer)), offer}))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
