package main

import "fmt"

func compiling(b *bench) {
	w := newWorkload(b.size(10_000))
	src, what := w.source(""), fmt.Sprintf("Compiling %d rules", len(w.rules))
	b.rounds = min(b.rounds, 3) // each takes seconds
	times := b.race(
		each("Stilegate", func(int) { compile(src) }),
		each("cel-go", func(int) {
			env := celEnv()
			for _, r := range w.rules {
				celProgram(env, r.condition())
			}
		}),
	)
	b.within(what, times[0], times[1], 1)
	b.atMost(what+", memory held", figure{value: held(func() any { return compile(src) }), unit: byteCount}, 100e6)
}
