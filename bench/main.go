// Bench measures each of Stilegate's speed targets beside its peers, in one run,
// and prints the ratios. Before anything is timed, the contenders are checked to
// give the same answers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"time"
)

// A group is the targets of one file.
type group struct {
	name string
	run  func(*bench)
}

var groups = []group{
	{"rules", rules},
	{"realistic", realistic},
	{"cores", cores},
	{"compile", compiling},
	{"do", doing},
	{"appends", appends},
	{"reading", reading},
	{"scan", scanning},
	{"sessions", sessions},
	{"tokens", tokens},
	{"transport", transport},
	{"gateway", gateway},
	{"query", querying},
	{"shell", shell},
	{"sandbox", confinedStart},
	{"approvals", approvals},
	{"fleet", fleet},
	{"shadow", shadowing},
	{"commands", commands},
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	var s settings
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("groups", strings.Join(names, ","), "the groups to run")
	calls := flags.String("calls", os.Getenv("CALLS"), "a `folder` of JSON Lines files of calls, in place of generated ones (default $CALLS)")
	markdown := flags.Bool("markdown", false, "also write the tables and the plot into ../docs/performance.md")
	profile := flags.String("cpuprofile", "", "write a CPU profile to this `file`")
	flags.DurationVar(&s.turn, "time", 100*time.Millisecond, "a contender's time in each round; work on disk gets five times this")
	flags.IntVar(&s.rounds, "rounds", 5, "the rounds of which each figure is the median")
	flags.BoolVar(&s.small, "small", false, "shrink the workloads, to check the contenders and not to measure them")
	err := flags.Parse(args)
	if err != nil || flags.NArg() > 0 || s.rounds < 1 || s.turn <= 0 {
		return errors.New("it takes only flags, with -rounds and -time above zero: see -help")
	}
	if s.small && *markdown {
		return errors.New("-small measures nothing that -markdown could write")
	}
	var chosen []group
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(names, strings.ToLower(strings.TrimSpace(name)))
		if i < 0 {
			return fmt.Errorf("there is no group %q, only %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, groups[i])
	}
	if s.calls = generatedCalls(); *calls != "" {
		if s.calls, err = readCalls(*calls); err != nil {
			return err
		}
	}

	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}

	var rows []row
	results := map[string]findings{}
	for _, g := range chosen {
		began := time.Now()
		found, failure := s.measure(context.Background(), g)
		rows, results[g.name], err = append(rows, found.rows...), found, errors.Join(err, failure)
		fmt.Fprintf(os.Stderr, "%s: %.1f s\n", g.name, time.Since(began).Seconds())
	}
	fmt.Fprintf(out, "%s %s/%s, %d cores, medians of %d interleaved rounds\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.rounds)
	if err = errors.Join(err, printTable(out, rows)); err != nil || !*markdown {
		return err
	}
	return refreshPage("../docs", results)
}
