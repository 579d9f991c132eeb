package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

// openGate opens a gate with the default store and log, in a new folder.
func (b *bench) openGate(config enforce.Config) (gate *enforce.Gate, dir string) {
	config.Dir = b.folder()
	return must(enforce.Open(b.ctx, config)), config.Dir
}

// start returns the context of a new named session, which lasts as long as its gate.
func start(ctx context.Context, gate *enforce.Gate, id int, role string) (context.Context, *enforce.Session) {
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{ID: fmt.Sprint("chat-", id), Agent: fmt.Sprint("agent-", id), Role: role})
	check(err)
	return ctx, session
}

// A preparation readies a new gate, and returns the work to be timed.
type preparation func(*enforce.Gate) (op func(i int))

// sustained returns a contender that gives each turn a gate of its own. The time
// runs until Close has returned, so it covers all that is written behind, up to
// the signed checkpoint.
func (b *bench) sustained(name string, config enforce.Config, prepare preparation) contender {
	return contender{name, func(n int) time.Duration {
		gate, dir := b.openGate(config)
		defer os.RemoveAll(dir)
		defer gate.Close()
		op := prepare(gate)
		began := time.Now()
		for i := range n {
			op(i)
		}
		check(gate.Close())
		return time.Since(began)
	}}
}

var result = []byte(`{"status":"done","id":"A-1042"}`)

func tool(context.Context, json.RawMessage) ([]byte, error) { return result, nil }

// A rawCall is a call as a model's API hands it over.
type rawCall struct {
	role int
	tool string
	args any // a json.RawMessage
}

// keepAllowed drops the calls that are denied, which cost the gate less, and
// returns the others as JSON.
func (w *workload) keepAllowed() (calls []rawCall) {
	var allowed []verdict.Action
	hand := w.byHand()
	for i, a := range w.actions {
		if !hand.denies(i) {
			allowed = append(allowed, a)
			calls = append(calls, rawCall{int(a.Agent.Role[len(a.Agent.Role)-1] - '0'), a.Tool, json.RawMessage(must(json.Marshal(a.Args)))})
		}
	}
	w.actions = allowed
	return calls
}

// caller returns what makes the ith call, in the session that is picked for it.
func caller(gate *enforce.Gate, calls []rawCall, session func(i, role int) context.Context) func(int) {
	return func(i int) {
		c := &calls[i%len(calls)]
		must(gate.Do(session(i, c.role), c.tool, c.args, tool))
	}
}
