// Package desk is the support desk at which each framework's agent works: a
// gate, a scripted model on loopback, a refund tool, and a stand-in for the
// person who decides held calls. A real program opens its gate and starts its
// session as the quickstart does, and needs nothing else from here.
package desk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/examples/internal/scripted"
	"github.com/stilegate/stilegate/policy"
)

const rules = `
name: support-desk
default: allow
roles:
  support: {tools: [refund], hosts: [%q]}
tools:
  refund: {args: {order_id: string, amount: number}}
rules:
  - {id: refund-ceiling, when: tool == "refund" && args.amount > 500, verdict: deny, reason: Refunds above 500 go through finance.}
  - {id: large-refund, when: tool == "refund" && args.amount > 100, verdict: escalate, reason: Refunds above 100 need a second look.}
  - {id: least-refund, when: tool == "refund" && args.amount < 5, verdict: conditional, conditions: {set: {amount: "5"}}}
sources:
  - {label: receipt, when: tool == "refund" && result.startsWith("refunded")}
inside: {tools: [refund], hosts: [%[1]q]}
budgets:
  - {id: tokens, unit: tokens, cap: %d, per: task}
`

// Prompt is what the agent is asked to do.
const Prompt = "Refund 900 on order A1, 250 on A2 and 3 on A3."

var script = []scripted.Call{
	{Tool: "refund", Args: `{"order_id": "A1", "amount": 900}`},
	{Tool: "refund", Args: `{"order_id": "A2", "amount": 250}`},
	{Tool: "refund", Args: `{"order_id": "A3", "amount": 3}`},
}

// Transcript is told what happens at the desk.
var Transcript = log.New(os.Stdout, "", 0)

// An Agent works on [Prompt] in the session of ctx, and returns its answer.
type Agent func(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error)

// A Shift is one run of an agent. In the zero value all goes well.
type Shift struct {
	Rejects bool // whether the person rejects what is held
	Tokens  int  // the budget
}

// Main runs one shift, and exits if it fails.
func Main(agent Agent) {
	if err := new(Shift).Run(context.Background(), agent); err != nil {
		log.Fatal(err)
	}
}

// Run has the agent work behind a new gate, whose state it then removes.
func (s *Shift) Run(ctx context.Context, agent Agent) error {
	model := httptest.NewServer(&scripted.Model{Calls: script, Answer: "That is all I can refund.",
		Reads: func(result string) { Transcript.Print("model reads: ", result) }})
	defer model.Close()
	dir, err := os.MkdirTemp("", "desk")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	pol, err := policy.Compile(fmt.Appendf(nil, rules, model.Listener.Addr(), cmp.Or(s.Tokens, 200_000)))
	if err != nil {
		return err
	}
	gate, err := enforce.Open(ctx, enforce.Config{Policy: pol, Dir: dir})
	if err != nil {
		return err
	}
	defer gate.Close()
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: "chat-42", Agent: "support-1", Role: "support"})
	if err != nil {
		return err
	}
	defer session.Close()

	var person sync.WaitGroup
	working, leave := context.WithCancelCause(ctx)
	person.Go(func() { leave(s.decide(working, gate)) })
	answer, err := agent(working, gate, model.URL)
	err = errors.Join(err, context.Cause(working))
	leave(nil)
	person.Wait()
	if err != nil {
		return err
	}
	Transcript.Print("model says: ", answer)
	usage, err := gate.Usage(ctx)
	for _, u := range usage {
		Transcript.Printf("gate: %s of %s %s used; labels %v", u.Used, u.Cap, u.Unit, session.Labels())
	}
	return err
}

// decide does what a person does with "stilegate approvals" or the console.
func (s *Shift) decide(ctx context.Context, gate *enforce.Gate) error {
	for {
		time.Sleep(50 * time.Millisecond)
		waiting, err := gate.Inbox().List(ctx, "", 1)
		switch {
		case len(waiting) == 1 && s.Rejects:
			Transcript.Print("person rejects: ", waiting[0].Rule)
			_, err = gate.Inbox().Reject(ctx, waiting[0].ID, nil, "It was paid last week.")
		case len(waiting) == 1:
			Transcript.Print("person approves: ", waiting[0].Rule)
			_, err = gate.Inbox().Approve(ctx, waiting[0].ID, nil) // a policy without people needs no key
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
}
