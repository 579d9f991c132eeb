// Fleet starts three nodes that share one cap and one inbox on a throw-away
// PostgreSQL server. Each runs in an empty, read-only folder. One is killed, and
// another resumes its session and refuses to leak what that had read.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/internal/pgtemp"
)

func main() {
	run := demonstrate
	if len(os.Args) > 1 && os.Args[1] == "node" {
		run = func(ctx context.Context) error {
			return withFleet(ctx, func(config enforce.Config) error { return serve(ctx, config) })
		}
	}
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func demonstrate(ctx context.Context) error {
	server, err := pgtemp.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	url, err := server.Database()
	if err != nil {
		return err
	}
	secret := make([]byte, 32)
	rand.Read(secret)
	disk, err := os.MkdirTemp("", "fleet")
	if err != nil {
		return err
	}
	defer os.RemoveAll(disk)
	err = errors.Join(os.Chmod(disk, 0o500), os.Setenv("DATABASE_URL", url), os.Setenv("STILEGATE_SECRET", fmt.Sprintf("%x", secret)))
	if err != nil {
		return err
	}

	var nodes [3]*node
	for i := range nodes {
		if nodes[i], err = startNode(i+1, disk); err != nil {
			return err
		}
		defer nodes[i].stop()
	}
	if err := withFleet(ctx, func(config enforce.Config) error { return story(ctx, config, nodes) }); err != nil {
		return err
	}
	files, err := os.ReadDir(disk)
	fmt.Printf("Files on the nodes' disk: %d\n", len(files))
	return err
}

func story(ctx context.Context, config enforce.Config, nodes [3]*node) error {
	office, err := enforce.Attach(ctx, config)
	if err != nil {
		return err
	}
	defer office.Close()

	fmt.Println("One cap of 100:")
	for _, n := range nodes {
		n.ask(fmt.Sprint("chat-", n.number), "refund", `{"amount": 40}`)
	}

	fmt.Println("One inbox:")
	nodes[0].ask("chat-4", "close_account", `{"id": "C3"}`)
	waiting, err := office.Inbox().List(ctx, "", 0)
	if err != nil {
		return err
	}
	for _, held := range waiting {
		if _, err := office.Inbox().Approve(ctx, held.ID, nil); err != nil {
			return err
		}
		fmt.Println("  a person approves", held.Tool)
	}
	nodes[1].ask("chat-4", "close_account", `{"id": "C3"}`)
	nodes[2].ask("chat-4", "close_account", `{"id": "C3"}`)

	fmt.Println("One memory:")
	nodes[0].ask("chat-5", "read_customer", `{"id": "C7"}`)
	if err := nodes[0].Process.Kill(); err != nil {
		return err
	}
	fmt.Println("  node 1 is killed")
	nodes[2].ask("chat-5", "post", fmt.Sprintf(`{"text": %q}`, record))

	nodes[1].stop()
	nodes[2].stop()
	storage, secret, err := config.Audit()
	if err != nil {
		return err
	}
	report, err := audit.Verify(ctx, storage, audit.VerifyOptions{Secret: secret})
	if err == nil {
		fmt.Printf("One log: %d entries verify.\n", report.Size)
	}
	return err
}

// A node is this program again, in a process of its own.
type node struct {
	*exec.Cmd
	number   int
	requests io.WriteCloser
	answers  *bufio.Scanner
}

func startNode(number int, disk string) (*node, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	n := &node{Cmd: exec.Command(self, "node"), number: number}
	n.Dir, n.Env, n.Stderr = disk, append(os.Environ(), "HOME="+disk, "TMPDIR="+disk), os.Stderr
	if n.requests, err = n.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := n.StdoutPipe()
	if err != nil {
		return nil, err
	}
	n.answers = bufio.NewScanner(answers)
	return n, n.Start()
}

func (n *node) ask(session, tool, args string) {
	answer := "no answer"
	if json.NewEncoder(n.requests).Encode(request{session, tool, []byte(args)}) == nil && n.answers.Scan() {
		answer = n.answers.Text()
	}
	fmt.Printf("  node %d, %s: %s\n", n.number, tool, answer)
}

func (n *node) stop() {
	n.requests.Close()
	_ = n.Wait() // a node prints its own errors
}
