package main

import (
	"fmt"
	"testing"
)

func rules(b *bench) {
	for _, full := range []int{100, 1000, 10_000} {
		w := newWorkload(max(b.size(full), 10))
		ours := stilegate(compile(w.source("")), w.actions)
		engines := []engine{ours, w.byHand(), w.celGo(), w.expr(), w.cedar(), w.opa(b.ctx), w.casbin()}
		agree(variety, engines...)
		var contenders []contender
		for _, e := range engines {
			contenders = append(contenders, e.over(variety))
		}
		times := b.race(append(contenders, w.floor().over(variety))...)
		b.plot(len(w.rules), times[:len(engines)])

		what, peers := fmt.Sprintf("Eval, %d rules", len(w.rules)), times[2:len(engines)]
		b.within(what, times[0], times[1], 2.5)
		b.beside(what, times[0], times[len(engines)])
		b.faster(what+", best peer", times[0], best(peers), 10)
		for _, peer := range peers {
			if peer.name != best(peers).name {
				b.beside(what, times[0], peer)
			}
		}
		i := 0
		allocations := testing.AllocsPerRun(variety-1, func() { ours.denies(i); i++ })
		b.atMost(what+", allocations", figure{value: allocations, unit: count}, 0)
	}
}
