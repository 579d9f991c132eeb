package main

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// cores judges calls on one core and on two, while the gate's policy is swapped
// a hundred times a second.
func cores(b *bench) {
	if runtime.NumCPU() < 2 {
		b.skip("Two cores", "the machine has one")
		return
	}
	w := newWorkload(1000)
	versions := []*policy.Policy{compile(w.source("version: a")), compile(w.source("version: b"))}
	calls := w.keepAllowed()
	gate, _ := b.openGate(enforce.Config{Policy: versions[0], Buffered: true})
	defer gate.Close()
	var contexts [2][roles]context.Context
	for i := range 2 * roles {
		contexts[i/roles][i%roles], _ = start(b.ctx, gate, i, roleName(i%roles))
	}

	ctx, stop := context.WithCancel(b.ctx)
	var swapper sync.WaitGroup
	var swaps atomic.Int64
	swapper.Go(func() {
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
			check(gate.SetPolicy(b.ctx, versions[swaps.Add(1)%2]))
		}
	})
	defer swapper.Wait()
	defer stop()

	compare := func(what string, judge func(core, call int) verdict.Decision) {
		on := func(name string, cores int) contender {
			return contender{name, func(n int) time.Duration {
				defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
				return inParallel(cores, n, func(core, i int) { expect("a verdict", judge(core, i%len(calls)).Verdict, verdict.Allow) })
			}}
		}
		times := b.race(on("two cores", 2), on("one core", 1))
		b.faster(what, times[0].in(perSecond), times[1].in(perSecond), 1.8)
	}
	compare("Eval on two cores, with policy swaps", func(_, i int) verdict.Decision { return gate.Policy().Eval(&w.actions[i]) })
	compare("Check on two cores, with policy swaps", func(core, i int) verdict.Decision {
		return gate.Check(contexts[core][calls[i].role], calls[i].tool, calls[i].args)
	})
}

// inParallel shares n calls of op among some goroutines, and times them.
func inParallel(workers, n int, op func(worker, i int)) time.Duration {
	var wg sync.WaitGroup
	began := time.Now()
	for worker := range workers {
		wg.Go(func() {
			for i := worker; i < n; i += workers {
				op(worker, i)
			}
		})
	}
	wg.Wait()
	return time.Since(began)
}
