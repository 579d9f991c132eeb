package main

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/stilegate/stilegate/enforce"
)

// The loop guard is on in every policy.
const memoryKeys = `
inside: {tools: ["tool_*"]}
budgets:
  - {id: calls, cap: 1e15, per: session}
  - {id: spend, amount: args.amount, cap: 1e15, per: agent, window: 24h}
  - {id: fleet, cap: 1e15, per: fleet, window: 1h}
`

// doing sets the whole way of an allowed call against OPA's evaluation of the
// same rules, on input that is already parsed.
func doing(b *bench) {
	w := newWorkload(100)
	plain, withMemory := compile(w.source("")), compile(w.source(memoryKeys))
	agree(variety, stilegate(withMemory, w.actions), w.opa(b.ctx))
	calls := w.keepAllowed()

	record := prose(seeded(), 4096) + " ada@example.com"
	clean, tainted := b.sessionPerRole(calls, ""), b.sessionPerRole(calls, record)
	buffered := enforce.Config{Policy: plain, Buffered: true}
	times := b.raceOnDisk(
		w.opa(b.ctx).over(len(calls)),
		b.sustained("plain", buffered, clean),
		b.sustained("memory", enforce.Config{Policy: withMemory, Buffered: true}, tainted),
	)
	b.beside("Do, buffered, the caller's wait alone", b.race(b.inBursts(buffered, clean))[0], times[0])
	b.within("Do, buffered, sustained", times[1], times[0], 1./4)
	b.within("The same with 3 budgets and taint", times[2], times[0], 1./3)

	file, entry := must(os.Create(filepath.Join(b.folder(), "bare"))), make([]byte, entrySize)
	defer file.Close()
	times = b.raceOnDisk(
		b.sustained("durable", enforce.Config{Policy: withMemory}, tainted),
		each("write and fsync", func(int) {
			must(file.Write(entry))
			check(file.Sync())
		}),
	)
	b.within("The same, durable, one caller", times[0], times[1], 1.5)
	typed(b, buffered, w, calls)
}

// sessionPerRole makes each call in its role's session, which has seen the
// labelled text unless that is empty.
func (b *bench) sessionPerRole(calls []rawCall, labelled string) preparation {
	return func(gate *enforce.Gate) func(int) {
		var contexts [roles]context.Context
		for i := range contexts {
			ctx, session := start(b.ctx, gate, i, roleName(i))
			if contexts[i] = ctx; labelled != "" {
				check(session.Label(ctx, "customer-data", labelled))
				expect("what stops labelled text", gate.Check(ctx, "mail", map[string]any{"text": labelled}).Rule, "guard:leak")
			}
		}
		return caller(gate, calls, func(_, role int) context.Context { return contexts[role] })
	}
}

// inBursts times calls that never outrun the disk, and leaves out what is written behind.
func (b *bench) inBursts(config enforce.Config, prepare preparation) contender {
	const burst = 250
	return contender{"Stilegate", func(n int) (took time.Duration) {
		gate, _ := b.openGate(config)
		defer gate.Close()
		calls := each("", prepare(gate))
		for ; n > 0; n -= burst {
			took += calls.run(min(n, burst))
			check(gate.Evaluator().Sync(b.ctx))
		}
		return took
	}}
}
