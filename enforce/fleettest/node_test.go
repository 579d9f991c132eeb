package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	pglog "github.com/stilegate/stilegate/audit/postgres"
	"github.com/stilegate/stilegate/enforce"
	pgstore "github.com/stilegate/stilegate/store/postgres"
)

const nodeVariable = "STILEGATE_TEST_NODE"

func TestMain(m *testing.M) {
	if text := os.Getenv(nodeVariable); text != "" {
		var n node
		if err := json.Unmarshal([]byte(text), &n); err != nil {
			log.Fatal(err)
		}
		if err := n.run(); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// connect returns the configuration of a node, and what releases it.
func connect(url string) (c enforce.Config, release func(), err error) {
	ctx := context.Background()
	pool, err := pgstore.Connect(ctx, url)
	if err != nil {
		return c, nil, err
	}
	c.Secret = bytes.Repeat([]byte{9}, 32)
	if c.Log, err = pglog.Open(ctx, pool); err == nil {
		c.Store, err = pgstore.Open(ctx, pool)
	}
	if err != nil {
		pool.Close()
		return c, nil, err
	}
	return c, func() { c.Store.Close(); pool.Close() }, nil
}

// A node is one process of the fleet. It runs until its input ends.
type node struct {
	URL            string
	Number, Agents int
	Seed           uint64
	Think          time.Duration // the longest pause between an agent's calls

	gate *enforce.Gate
}

// A report is a line of a node's output: an act, as it happens, or a new view.
type report struct {
	Tool string
	act
	Rule, Policy string // as the probe sees them
	At           time.Time
}

type act struct {
	ID     string `json:"id"`
	Amount int    `json:"amount"`
}

func say(r report) {
	r.At = time.Now()
	line, _ := json.Marshal(r)
	fmt.Printf("%s\n", line)
}

func (n *node) run() error {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	for { // the database may be away
		config, release, err := connect(n.URL)
		if err == nil {
			if n.gate, err = enforce.Open(ctx, config); err == nil {
				defer release()
				break
			}
			release()
		}
		if !pause(ctx, 100*time.Millisecond) {
			return err
		}
	}
	var agents sync.WaitGroup
	for i := range n.Agents {
		random := rand.New(rand.NewPCG(n.Seed, uint64(i)))
		agents.Go(func() {
			n.as(ctx, fmt.Sprintf("agent-%d-%d", n.Number, i), func(ctx context.Context) time.Duration {
				tool := []string{"pay", "pay", "pay", "ping", "ping", "look", "look", "look", "look", "read"}[random.IntN(10)]
				n.call(ctx, tool, act{fmt.Sprintf("%x", random.Uint64()), 1 + random.IntN(5)})
				return time.Duration(random.Int64N(int64(n.Think)))
			})
		})
	}
	// Every node has the same clerk, who is after the same few approvals.
	agents.Go(func() {
		n.as(ctx, "clerk", func(ctx context.Context) time.Duration {
			n.call(ctx, "wire", act{ID: fmt.Sprint("invoice-", time.Now().UnixMilli()/1000)})
			return 20 * time.Millisecond
		})
	})
	agents.Go(func() {
		var last report
		n.as(ctx, "probe", func(ctx context.Context) time.Duration {
			d := n.gate.Check(ctx, "look", nil)
			if now := (report{Rule: d.Rule, Policy: d.Policy.Hash}); now != last {
				last = now
				say(now)
			}
			return 2 * time.Millisecond
		})
	})
	agents.Wait()
	return n.gate.Close()
}

// as repeats step in an agent's session, with the pauses that it asks for.
func (n *node) as(alive context.Context, agent string, step func(context.Context) time.Duration) {
	for pause(alive, 10*time.Millisecond) {
		ctx, session, err := n.gate.Start(context.Background(), enforce.SessionConfig{ID: agent, Agent: agent})
		if err != nil {
			continue
		}
		for wait := step(ctx); pause(alive, wait); {
			wait = step(ctx)
		}
		if err := session.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

func (n *node) call(ctx context.Context, tool string, a act) {
	_, err := n.gate.Do(ctx, tool, a, func(context.Context, json.RawMessage) ([]byte, error) {
		say(report{Tool: tool, act: a})
		return []byte("the record of " + a.ID), nil
	})
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok && refusal.Rule == "budget:spend" && a.Amount == 1 {
		say(report{Tool: "broke"})
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
