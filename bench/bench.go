package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

type settings struct {
	turn   time.Duration
	rounds int
	small  bool
	calls  []call
}

// A bench is what one group works with.
type bench struct {
	settings
	findings
	ctx context.Context // ends with the group
	dir string
}

// findings are what one group measured.
type findings struct {
	rows    []row
	columns []column
}

// measure runs a group. A group gives up by a panic, as from must and check.
func (s settings) measure(ctx context.Context, g group) (found findings, err error) {
	ctx, cancel := context.WithCancel(ctx)
	b := &bench{settings: s, ctx: ctx}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s: %v", g.name, p)
		}
		cancel()
		os.RemoveAll(b.dir)
		found = b.findings
	}()
	b.dir = must(os.MkdirTemp("", "stilegate-bench"))
	g.run(b)
	return
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// expect gives up unless a contender's answer is the right one.
func expect[T comparable](what string, got, want T) {
	if got != want {
		panic(fmt.Errorf("%s is %v, not %v", what, got, want))
	}
}

// folder returns a new empty folder, which is removed with the group's.
func (b *bench) folder() string { return must(os.MkdirTemp(b.dir, "")) }

// size returns the size of a workload, which -small divides by 50.
func (b *bench) size(full int) int {
	if b.small {
		return max(full/50, 1)
	}
	return full
}

// A contender does some work n times, and says how long that took.
type contender struct {
	name string
	run  func(n int) time.Duration
}

// each returns a contender that calls op with 0, 1, 2 and so on, across rounds.
func each(name string, op func(i int)) contender {
	next := 0
	return contender{name, func(n int) time.Duration {
		first, began := next, time.Now()
		for i := range n {
			op(first + i)
		}
		next += n
		return time.Since(began)
	}}
}

// race returns each contender's median time for one piece of work. They take
// turns, so that all meet the same noise.
func (b *bench) race(contenders ...contender) []figure { return b.raceFor(b.turn, contenders) }

// raceOnDisk is race with turns long enough to outlast buffers.
func (b *bench) raceOnDisk(contenders ...contender) []figure { return b.raceFor(5*b.turn, contenders) }

func (b *bench) raceFor(turn time.Duration, contenders []contender) []figure {
	counts := slices.Repeat([]int{1}, len(contenders))
	take := func(i int) (took time.Duration, n int) {
		n = counts[i]
		took = max(contenders[i].run(n), 1)
		counts[i] = max(int(float64(n)*min(float64(turn)/float64(took), 100)), 1)
		return took, n
	}
	for i := range contenders { // warm up, and find how much fills a turn
		for took := time.Duration(0); took < turn/2; {
			took, _ = take(i)
		}
	}
	return b.inRounds(contenders, take)
}

// raceOver is race with n pieces of work in each turn, for turns with a large fixed cost.
func (b *bench) raceOver(n int, contenders ...contender) []figure {
	return b.inRounds(contenders, func(i int) (time.Duration, int) { return contenders[i].run(n), n })
}

func (b *bench) inRounds(contenders []contender, take func(i int) (took time.Duration, n int)) []figure {
	times := make([][]float64, len(contenders))
	for range b.rounds {
		for i := range contenders {
			if !b.small {
				runtime.GC() // nobody pays for another's garbage
			}
			took, n := take(i)
			times[i] = append(times[i], float64(took)/float64(n))
		}
	}
	figures := make([]figure, len(contenders))
	for i, c := range contenders {
		figures[i] = figure{c.name, median(times[i]), nanoseconds}
	}
	return figures
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// held returns the bytes of heap that what build returns keeps alive.
func held(build func() any) float64 {
	live := func() float64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // the second empties pools
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	before := live()
	built := build()
	defer runtime.KeepAlive(built)
	return live() - before
}
