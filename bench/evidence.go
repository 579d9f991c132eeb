package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/evidence"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/replay"
	"github.com/stilegate/stilegate/store"
)

const (
	callsInSession = 50
	loggedBudgets  = "budgets:\n  - {id: task, cap: 1000, per: task}\n  - {id: day, cap: 100000000, per: agent, window: 24h}\n"
)

// reading times what goes through a whole log, for one entry. Ours read it from
// disk, and the peers have its entries in memory.
func reading(b *bench) {
	w := newWorkload(100)
	config := b.writeLog(w, b.size(100_000))
	storage := audit.Dir(config.Dir)
	defer storage.Close()
	var entries [][]byte
	var all []byte
	for e, err := range audit.Read(b.ctx, storage, audit.Query{Unmasked: true}) {
		check(err)
		entries, all = append(entries, e.Raw), append(all, e.Raw...)
	}
	whole := func(name string, pass func()) contender { return each(name, func(int) { pass() }) }
	under := func(source string, changes bool) func() {
		candidate := config
		candidate.Policy = compile(source)
		return func() {
			report := must(replay.Log(b.ctx, replay.Config{Config: candidate}))
			expect("whether the replay shows changes", report.Changed > 0, changes)
			expect("the count of calls not judged", report.Unjudged, 0)
		}
	}
	times := b.race(
		whole("SHA-256", func() { sha256.Sum256(all) }),
		whole("encoding/json", func() {
			for _, entry := range entries {
				var fields map[string]any
				check(json.Unmarshal(entry, &fields))
			}
		}),
		whole("Stilegate", func() { must(audit.Verify(b.ctx, storage, audit.VerifyOptions{})) }),
		whole("Stilegate", func() { must(evidence.FindPatterns(b.ctx, storage, audit.Query{})) }),
		whole("Stilegate", func() { must(evidence.Handoffs(b.ctx, storage, audit.Query{})) }),
		whole("Stilegate", func() { must(evidence.Build(b.ctx, storage, config.Policy, nil, audit.Query{})) }),
		whole("Stilegate", under(w.source(loggedBudgets), false)),
		whole("Stilegate", under(w.source(loggedBudgets+"  - {id: few, cap: 30, per: session}\n"), true)),
	)
	for i := range times {
		times[i].value /= float64(len(entries))
	}
	b.within("Verify a log, an entry", times[2], times[0], 3)
	for i, what := range []string{"Patterns", "Trees of handoffs", "Safety case"} {
		b.within(what+", an entry", times[3+i], times[1], 1)
	}
	b.within("Replay under the same policy, an entry", times[6], times[1], 2)
	b.within("Replay under a new budget, an entry", times[7], times[1], 2)
}

// writeLog makes calls in short sessions of many agents, under rules and budgets.
func (b *bench) writeLog(w *workload, calls int) enforce.Config {
	memory := store.NewMemory()
	defer memory.Close()
	config := enforce.Config{Policy: compile(w.source(loggedBudgets)), Store: memory, Buffered: true}
	gate, dir := b.openGate(config)
	config.Dir = dir
	for n := 0; n < calls; n += callsInSession {
		ctx, session, err := gate.Start(b.ctx, enforce.SessionConfig{Agent: fmt.Sprint("agent-", n/callsInSession%100), Role: roleName(n / callsInSession % 10)})
		check(err)
		for i := range callsInSession {
			a := &w.actions[(n+i)%len(w.actions)]
			_, _ = gate.Do(ctx, a.Tool, a.Args, tool) // some are denied
		}
		check(session.Close())
	}
	check(gate.Close())
	return config
}
