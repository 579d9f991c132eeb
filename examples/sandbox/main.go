// Sandbox runs an agent's script under both kinds of sandbox. The script does
// its sums, fails to read /etc/passwd and to reach a listener on this machine,
// and its result waits for a person before it is published.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const rules = `
name: analysis
default: allow
roles:
  analyst:
    commands: [python3]
    tools: [publish]
    read: [work/**]
    sandbox: %s
rules:
  - id: review-results
    when: tool == "publish"
    verdict: escalate
    reason: A person reads each result before it is published.
`

const script = `
import socket, sys

numbers = [int(line) for line in open("numbers.txt")]
print("sum", sum(numbers))
print("mean", f"{sum(numbers) / len(numbers):g}")

for what, attempt in {
    "reading /etc/passwd": lambda: open("/etc/passwd").read(),
    "connecting to the listener": lambda: socket.socket().connect(("127.0.0.1", int(sys.argv[1]))),
}.items():
    try:
        attempt()
        print(what, "worked", file=sys.stderr)
    except OSError as error:
        print(what, "failed:", error.strerror, file=sys.stderr)
`

func main() {
	log.SetFlags(0)
	kinds := os.Args[1:]
	if len(kinds) == 0 {
		kinds = []string{"kernel", "gvisor"}
	}
	for _, kind := range kinds {
		fmt.Println("==", kind)
		if err := demonstrate(context.Background(), kind); err != nil {
			log.Fatal(err)
		}
	}
}

func demonstrate(ctx context.Context, kind string) error {
	root, err := os.MkdirTemp("", "analysis")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	err = errors.Join(
		os.Mkdir(filepath.Join(root, "work"), 0o755),
		os.WriteFile(filepath.Join(root, "work", "numbers.txt"), []byte("8\n14\n6\n12\n"), 0o644),
		os.WriteFile(filepath.Join(root, "work", "mean.py"), []byte(script), 0o644))
	if err != nil {
		return err
	}
	pol, err := policy.Compile(fmt.Appendf(nil, rules, kind))
	if err != nil {
		return err
	}
	config := enforce.Config{Policy: pol, Root: root, Dir: filepath.Join(root, ".stilegate")}
	if err := work(ctx, config); err != nil {
		return err
	}
	return showDecisions(ctx, config)
}

func work(ctx context.Context, config enforce.Config) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()

	gate, err := enforce.Open(ctx, config)
	if err != nil {
		return err
	}
	defer gate.Close()
	ctx, session, err := gate.Start(ctx, enforce.SessionConfig{Agent: "analyst-1", Role: "analyst"})
	if err != nil {
		return err
	}
	defer session.Close()

	cmd := gate.Command(ctx, "python3", "-B", "mean.py", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	cmd.Dir, cmd.Stderr = "work", os.Stdout
	result, err := cmd.Output()
	if err != nil {
		return err
	}
	fmt.Print(string(result))

	publish := enforce.Tool(gate, "publish", func(context.Context, string) (string, error) { return "published", nil })
	answer, err := publish(ctx, string(result))
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		answer, err = refusal.Error(), nil
	}
	fmt.Println(answer)
	return err
}

func showDecisions(ctx context.Context, config enforce.Config) error {
	storage, _, err := config.Audit()
	if err != nil {
		return err
	}
	fmt.Println("The log:")
	for entry, err := range audit.Read(ctx, storage, audit.Query{Kind: "decision"}) {
		if err != nil {
			return err
		}
		fmt.Printf("  %-8s  %-9s  %s\n", entry.Decision.Verdict, entry.Decision.Tool, entry.Decision.Rule)
	}
	return nil
}
