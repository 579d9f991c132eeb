package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	pgstore "github.com/stilegate/stilegate/store/postgres"
)

const (
	fleetCallers = 64
	packedCall   = 300
	// With a source, each call also asks the server what its session has learned elsewhere.
	aSource = "sources: [{label: private, when: tool == 'read_customer'}]\n"
)

// fleet sets a gate on PostgreSQL against an embedded one, and against one
// INSERT for each decision on the same server.
func fleet(b *bench) {
	server, err := pgtemp.Start()
	if errors.Is(err, pgtemp.ErrMissing) {
		b.skip("A fleet", err.Error())
		return
	}
	check(err)
	defer server.Close()
	pool := must(pgstore.Connect(b.ctx, must(server.Database())))
	defer pool.Close()
	state := enforce.Config{Store: must(pgstore.Open(b.ctx, pool)), Log: must(pglog.Open(b.ctx, pool)), Secret: make([]byte, 32)}
	defer state.Store.Close()

	w := newWorkload(100)
	budgeted, labelling := compile(w.source(memoryKeys)), compile(w.source(memoryKeys+aSource))
	calls := w.keepAllowed()
	times := b.race(b.checking("fleet", state, labelling, calls), b.checking("embedded", enforce.Config{}, labelling, calls))
	b.within("Check on PostgreSQL", times[0], times[1], 1.1)

	contenders := []contender{b.onFleet(state, budgeted, calls), b.onFleet(state, labelling, calls), b.inserting(pool)}
	for _, connections := range []int32{16, fleetCallers} {
		config := pool.Config()
		config.MaxConns = connections
		peer := must(pgxpool.NewWithConfig(b.ctx, config))
		defer peer.Close()
		contenders = append(contenders, b.inserting(peer))
	}
	times = b.raceOnDisk(contenders...)
	ours, samePool := times[0].in(perSecond), times[2].in(perSecond)
	b.faster("Durable calls on PostgreSQL, 64 callers, one pool", ours, samePool, 5)
	b.faster("The same, with the peer's best pool", ours, best(times[2:]).in(perSecond), 5)
	b.beside("The same with a source of labels, one pool", times[1].in(perSecond), samePool)
	var perCall float64
	check(pool.QueryRow(b.ctx, `SELECT 2 * sum(length(data))::float8 / (SELECT size FROM stilegate_log_head) FROM stilegate_log_files`).Scan(&perCall))
	b.rows = append(b.rows, row{what: "The log's bytes for a call", ours: byteCount(perCall)})
	b.fleetCosts(server)
}

func (b *bench) checking(name string, config enforce.Config, p *policy.Policy, calls []rawCall) contender {
	config.Policy = p
	return contender{name, func(n int) time.Duration {
		gate, _ := b.openGate(config)
		defer gate.Close()
		var contexts [roles]context.Context
		for i := range contexts {
			contexts[i], _ = start(b.ctx, gate, i, roleName(i))
		}
		checks := each(name, func(i int) {
			c := &calls[i%len(calls)]
			expect("whether the call may run", gate.Check(contexts[c.role], c.tool, c.args).Verdict.Runs(), true)
		})
		checks.run(len(calls)) // the first look at a budget reads the store
		return checks.run(n)
	}}
}

// onFleet gives each caller a session, and runs until all is under a signed checkpoint.
func (b *bench) onFleet(config enforce.Config, p *policy.Policy, calls []rawCall) contender {
	config.Policy = p
	var byRole [roles][]rawCall
	for _, c := range calls {
		byRole[c.role] = append(byRole[c.role], c)
	}
	return contender{"Stilegate", func(n int) time.Duration {
		gate, _ := b.openGate(config)
		defer gate.Close()
		var callers [fleetCallers]func(int)
		inParallel(fleetCallers, fleetCallers, func(worker, _ int) {
			ctx, _ := start(b.ctx, gate, worker, roleName(worker%roles))
			callers[worker] = caller(gate, byRole[worker%roles], func(int, int) context.Context { return ctx })
			callers[worker](0) // takes the leases
		})
		began := time.Now()
		inParallel(fleetCallers, n, func(worker, i int) { callers[worker](1 + i/fleetCallers) })
		check(gate.Close())
		return time.Since(began)
	}}
}

// inserting judges, hashes and encrypts nothing, and records no outcome.
func (b *bench) inserting(pool *pgxpool.Pool) contender {
	must(pool.Exec(b.ctx, `CREATE TABLE IF NOT EXISTS decisions (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, entry bytea NOT NULL)`))
	entry := make([]byte, entrySize)
	return contender{fmt.Sprintf("INSERT, %d connections", pool.Stat().MaxConns()), func(n int) time.Duration {
		return inParallel(fleetCallers, n, func(int, int) { must(pool.Exec(b.ctx, `INSERT INTO decisions (entry) VALUES ($1)`, entry)) })
	}}
}

// fleetCosts measures what docs/fleet.md reckons with, each with one caller.
func (b *bench) fleetCosts(server *pgtemp.Server) {
	pool := must(pgstore.Connect(b.ctx, must(server.Database())))
	defer pool.Close()
	s, log := must(pgstore.Open(b.ctx, pool)), must(pglog.Open(b.ctx, pool))
	defer s.Close()
	// Random bytes, as many as a call's entries and content are once compressed.
	large := make([]byte, packedCall*fleetCallers)
	rand.Read(large)
	small := large[:packedCall]
	must(pool.Exec(b.ctx, `CREATE TABLE bare (entry bytea)`))
	times := b.race(
		each("one INSERT", func(int) { must(pool.Exec(b.ctx, `INSERT INTO bare VALUES ($1)`, small)) }),
		each("A log batch of one call", func(int) { must(log.Append(b.ctx, small, 2, true)) }),
		each("A log batch of 64 calls", func(int) { must(log.Append(b.ctx, large, 2*fleetCallers, true)) }),
		each("A commit to the store", func(int) {
			check(s.Update(b.ctx, func(tx store.Tx) error { return tx.Put("key", small, 0) }))
		}),
		each("A look for changes", func(int) { check(s.CatchUp(b.ctx)) }),
	)
	for _, t := range times[1:] {
		b.beside(t.name, t, times[0])
	}
}
