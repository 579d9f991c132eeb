package main

import (
	"context"

	"github.com/stilegate/stilegate/enforce"
)

// typed sets the two ways in which Go programs mostly hand over arguments
// against the same calls as JSON text.
func typed(b *bench, config enforce.Config, w *workload, calls []rawCall) {
	type input struct {
		Path   string `json:"path"`
		Amount int64  `json:"amount"`
	}
	type output struct {
		Status string `json:"status"`
		ID     string `json:"id"`
	}
	asMaps, inputs := make([]rawCall, len(calls)), make([]input, len(calls))
	for i, a := range w.actions {
		asMaps[i] = rawCall{calls[i].role, a.Tool, a.Args}
		inputs[i] = input{a.Args["path"].(string), a.Args["amount"].(int64)}
	}
	withStruct := func(gate *enforce.Gate) func(int) {
		var contexts [roles]context.Context
		for i := range contexts {
			contexts[i], _ = start(b.ctx, gate, i, roleName(i))
		}
		tools := make([]func(context.Context, input) (output, error), len(calls))
		for i, c := range calls {
			tools[i] = enforce.Tool(gate, c.tool, func(_ context.Context, in input) (output, error) {
				expect("the tool's input", in, inputs[i])
				return output{"done", "A-1042"}, nil
			})
		}
		return func(i int) {
			i %= len(calls)
			must(tools[i](contexts[calls[i].role], inputs[i]))
		}
	}
	times := b.race(
		b.sustained("Do with JSON text", config, b.sessionPerRole(calls, "")),
		b.sustained("map", config, b.sessionPerRole(asMaps, "")),
		b.sustained("struct", config, withStruct),
	)
	b.beside("Do with a map, buffered, sustained", times[1], times[0])
	b.beside("Tool with structs in and out, the same", times[2], times[0])
}
