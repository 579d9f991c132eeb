package main

import (
	"context"
	"fmt"

	"github.com/stilegate/stilegate/enforce"
)

// noise is the allowance in a target of "no slower".
const noise = 1.05

func sessions(b *bench) {
	w := newWorkload(100)
	config := enforce.Config{Policy: compile(w.source("")), Buffered: true}
	calls := w.keepAllowed()
	// open starts n sessions in a role that no rule names.
	open := func(gate *enforce.Gate, n int) []context.Context {
		contexts := make([]context.Context, n)
		for i := range contexts {
			contexts[i], _ = start(b.ctx, gate, i, "clerk")
		}
		return contexts
	}
	calling := func(name string, sessions, busy int) contender {
		return b.sustained(name, config, func(gate *enforce.Gate) func(int) {
			contexts := open(gate, sessions)
			return caller(gate, calls, func(i, _ int) context.Context { return contexts[i%busy] })
		})
	}

	many := b.size(10_000)
	gate, _ := b.openGate(config)
	defer gate.Close()
	bytes := held(func() any {
		contexts := open(gate, many)
		for _, ctx := range contexts {
			must(gate.Do(ctx, "greet", "{}", tool))
		}
		check(gate.Evaluator().Sync(b.ctx))
		return contexts
	})
	check(gate.Close())
	b.atMost(fmt.Sprintf("Memory for each of %d sessions", many), figure{value: bytes / float64(many), unit: byteCount}, 8000)

	b.rounds = min(b.rounds, 3) // each starts all the sessions again
	// A turn outlasts the second within which sessions are saved.
	times := b.raceOver(b.size(300_000), calling("10 sessions", 10, 10), calling("idle", many, 10), calling("busy", many, many))
	b.within(fmt.Sprintf("Do in 10 of %d sessions", many), times[1], times[0], noise)
	b.within(fmt.Sprintf("Do in each of %d sessions in turn", many), times[2], times[0], noise)
}
