package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func shell(b *bench) {
	const command = `git diff --stat HEAD | grep -v _test | head -20`
	gate, _ := b.openGate(enforce.Config{Root: b.folder(), Policy: compile("name: bench\ndefault: allow\nroles: {coder: {commands: [git diff, grep, head]}}")})
	defer gate.Close()
	ctx, _ := start(b.ctx, gate, 0, "coder")
	args, parser := json.RawMessage(`{"command":"`+command+`"}`), syntax.NewParser()
	expect("the verdict on an unlisted program", gate.Check(ctx, verdict.Exec, `{"command":"git diff | wc"}`).Verdict, verdict.Deny)
	times := b.race(
		each("Stilegate", func(int) { expect("the verdict", gate.Check(ctx, verdict.Exec, args).Verdict, verdict.Allow) }),
		each("its parse", func(int) { must(parser.Parse(strings.NewReader(command), "")) }),
	)
	b.beside("Check of a pipeline, with file lookups", times[0], times[1])
	withoutLookups(b)
}

var benchmarkLine = regexp.MustCompile(`(?m)^BenchmarkCommand/(\S+)/(parse|expand)\S*\s+\d+\s+([\d.]+) ns/op`)

// withoutLookups runs the benchmark of the gate's internal package, since no
// public way can leave the file system out.
func withoutLookups(b *bench) {
	sums := map[string][]float64{}
	var commands float64
	for round := range min(b.rounds, 3) {
		cmd := exec.CommandContext(b.ctx, "go", "test", "-run=^$", "-bench=^BenchmarkCommand$", "-benchtime="+b.turn.String(),
			"github.com/stilegate/stilegate/enforce/internal/canon")
		cmd.Dir = ".."
		out, err := cmd.CombinedOutput()
		lines := benchmarkLine.FindAllSubmatch(out, -1)
		if err != nil || lines == nil {
			panic(fmt.Sprintf("%s: %v\n%s", cmd, err, out))
		}
		commands = float64(len(lines) / 2)
		sums["parse"], sums["expand"] = append(sums["parse"], 0), append(sums["expand"], 0)
		for _, line := range lines {
			sums[string(line[2])][round] += must(strconv.ParseFloat(string(line[3]), 64))
		}
	}
	b.within("A shell command to actions, without lookups",
		figure{"", median(sums["expand"]) / commands, nanoseconds}, figure{"its parse", median(sums["parse"]) / commands, nanoseconds}, 2)
}
