package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/stilegate/stilegate/audit"
)

const clerks = `name: bench
default: allow
roles:
  clerk: {tools: [refund], read: [data/**], commands: ["true"]}
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny}
budgets:
  - {id: calls, cap: 100000000, per: agent, window: 24h}
tests:
  - {agent: {role: clerk}, tool: refund, args: {amount: 900}, want: deny}
`

// build compiles a program, and returns its path.
func (b *bench) build(dir, target string) string {
	program := filepath.Join(b.folder(), "program.exe") // Windows needs the ending
	cmd := exec.Command("go", "build", "-o", program, target)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	check(cmd.Run())
	return program
}

// program builds the command line.
func (b *bench) program() string {
	root := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/stilegate/stilegate").Output())
	return b.build(strings.TrimSpace(string(root)), "./cmd/stilegate")
}

// A shop is a folder with a policy, in which commands run.
type shop struct{ dir, program string }

func (s shop) write(name string, content []byte) {
	check(os.WriteFile(filepath.Join(s.dir, name), content, 0o600))
}

// run fails unless the command succeeds, and prints want.
func (s shop) run(want, args string) {
	cmd := exec.Command(s.program, strings.Fields(args)...)
	cmd.Dir, cmd.Stderr = s.dir, os.Stderr
	expect("whether "+args+" printed "+want, bytes.Contains(must(cmd.Output()), []byte(want)), true)
}

func (s shop) command(want, args string) contender {
	return each(args, func(int) { s.run(want, args) })
}

// commands times whole processes.
func commands(b *bench) {
	s := shop{b.folder(), b.program()}
	s.write("stilegate.yaml", []byte(clerks))
	startUp(b, s)
	largeFile(b, s)
}

func startUp(b *bench, s shop) {
	s.write("one.jsonl", []byte(`{"agent": {"role": "clerk"}, "tool": "refund", "args": {"amount": 40}}`))
	s.write("nothing.go", []byte("package main\nfunc main() {}"))
	idle := shop{s.dir, b.build(s.dir, "nothing.go")}.command("", "")
	idle.name = "a Go program that does nothing"
	contenders := []contender{
		idle, s.command("1 passed", "check"), s.command("allow", "eval one.jsonl"), s.command("allow", "eval --state kept one.jsonl"),
	}
	if runtime.GOOS == "linux" {
		contenders = append(contenders, s.command("", "run --role clerk -- true"))
	}
	times := b.raceOnDisk(contenders...)
	for _, took := range times[1:] {
		b.beside("`stilegate "+took.name+"`, start to end", took, times[0])
	}
}

// largeFile has two reads of a file to each refund, in sessions of fifty calls.
func largeFile(b *bench, s shop) {
	check(os.MkdirAll(filepath.Join(s.dir, "data", "orders"), 0o700))
	lines := make([][]byte, b.size(100_000))
	for i := range lines {
		call := fmt.Sprintf(`"file.read", "args": {"path": "data/orders/%d.csv"}`, i%5000)
		if i%3 == 0 {
			call = fmt.Sprintf(`"refund", "args": {"order_id": "A%d", "amount": %d}`, i, i%700)
		}
		lines[i] = fmt.Appendf(nil, `{"session": "chat-%d", "agent": {"id": "clerk-%d", "role": "clerk"}, "tool": %s}`, i/50, i/50%100, call)
	}
	s.write("many.jsonl", bytes.Join(lines, []byte("\n")))
	state := filepath.Join(s.dir, "large")
	kept := contender{"", func(int) time.Duration {
		check(os.RemoveAll(state))
		return s.command("allow", "eval --state large many.jsonl").run(1)
	}}
	times := per(len(lines), b.raceOver(1, decoding(lines), s.command("allow", "eval many.jsonl"), kept))
	b.beside(fmt.Sprintf("`eval`, lines of a file of %d", len(lines)), times[1].in(perSecond), times[0].in(perSecond))
	b.beside("The same with `--state`", times[2].in(perSecond), times[0].in(perSecond))

	storage := audit.Dir(state)
	defer storage.Close()
	var entries [][]byte
	for e, err := range audit.Read(b.ctx, storage, audit.Query{Unmasked: true}) {
		check(err)
		entries = append(entries, e.Raw)
	}
	times = per(len(entries), b.raceOver(1, decoding(entries), s.command(fmt.Sprint(len(lines)), "review --state large")))
	b.within("`review` of that log, an entry", times[1], times[0], 1)
}

func decoding(lines [][]byte) contender {
	return each("encoding/json", func(int) {
		for _, line := range lines {
			var fields map[string]any
			check(json.Unmarshal(line, &fields))
		}
	})
}

func per(n int, figures []figure) []figure {
	for i := range figures {
		figures[i].value /= float64(n)
	}
	return figures
}
