package fleettest

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/internal/pgtemp"
	"github.com/stilegate/stilegate/internal/pgtest"
	"github.com/stilegate/stilegate/policy"
)

const (
	pingCap, pingWindow = 200, 2 * time.Second

	rules = `
name: fleet
version: "%d"
default: allow
quorum: 1
people: [{name: author, key: %s}, {name: signer, key: %s, line: 2}]
tools: {wire: {irreversible: true}}
sources: [{label: private, when: tool == "read"}]
inside: {tools: [pay, ping, look, read, wire]}
budgets:
  - {id: spend, when: tool == "pay", amount: args.amount, cap: %d, per: fleet}
  - {id: rate, when: tool == "ping", amount: args.amount, cap: %d, per: fleet, window: %v}
`
)

// A fleet is a server, nodes with a link each, and an office that oversees them.
type fleet struct {
	testing.TB
	size
	server         *pgtemp.Server
	config         enforce.Config
	office         *enforce.Gate
	author, signer *person.Key
	versions       int
	nodes          [4]process
	starts         uint64

	mu      sync.Mutex
	reports [4][]report
}

type size struct {
	agents, cap, faults int
	think               time.Duration
}

type process struct {
	link  *pgtest.Link
	cmd   *exec.Cmd
	input io.Closer
	ended chan struct{}
}

func startFleet(t testing.TB, s size) *fleet {
	f := &fleet{TB: t, size: s, server: pgtest.Server(t), author: persontest.Key(t), signer: persontest.Key(t)}
	url := pgtest.Database(t, f.server)
	config, release, err := connect(url)
	require.NoError(t, err)
	t.Cleanup(release)
	f.config = config
	f.office, err = enforce.Attach(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { f.office.Close() })
	promote, _ := f.signVersion()
	promote()
	for i := range f.nodes {
		f.nodes[i].link = pgtest.NewLink(t, f.server, url)
		f.start(i)
		t.Cleanup(func() { f.kill(i) })
	}
	return f
}

// signVersion readies a new version of the policy.
func (f *fleet) signVersion() (promote func(), hash string) {
	f.versions++
	p, err := policy.Compile(fmt.Appendf(nil, rules, f.versions, f.author.Public(), f.signer.Public(), f.cap, pingCap, pingWindow))
	require.NoError(f, err)
	registry := f.office.Registry()
	v, err := registry.Draft(f.Context(), p, f.author)
	require.NoError(f, err)
	require.NoError(f, registry.Shadow(f.Context(), v.Number, f.author))
	_, err = registry.Sign(f.Context(), v.Number, f.signer)
	require.NoError(f, err)
	return func() {
		_, err := registry.Promote(f.Context(), v.Number)
		require.NoError(f, err)
	}, p.ID().Hash
}

func (f *fleet) start(i int) {
	p := &f.nodes[i]
	f.starts++
	settings, err := json.Marshal(node{URL: p.link.URL, Number: i, Agents: f.agents / len(f.nodes), Seed: f.starts, Think: f.think})
	require.NoError(f, err)
	self, err := os.Executable()
	require.NoError(f, err)
	p.cmd, p.ended = exec.Command(self), make(chan struct{})
	p.cmd.Env, p.cmd.Dir, p.cmd.Stderr = append(os.Environ(), nodeVariable+"="+string(settings)), f.TempDir(), os.Stderr
	p.input, err = p.cmd.StdinPipe()
	require.NoError(f, err)
	output, err := p.cmd.StdoutPipe()
	require.NoError(f, err)
	require.NoError(f, p.cmd.Start())
	go func() {
		defer close(p.ended)
		for lines := json.NewDecoder(output); ; {
			var r report
			if lines.Decode(&r) != nil {
				return
			}
			f.mu.Lock()
			f.reports[i] = append(f.reports[i], r)
			f.mu.Unlock()
		}
	}()
}

func (f *fleet) kill(i int) {
	p := &f.nodes[i]
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
	_ = p.cmd.Wait()
}

func (f *fleet) stop() {
	for _, p := range f.nodes {
		p.input.Close()
	}
	for _, p := range f.nodes {
		<-p.ended
		require.NoError(f, p.cmd.Wait())
	}
}

// everyNode waits for a report from each node, and returns how long after since they came.
func (f *fleet) everyNode(since time.Time, what string, is func(report) bool) (delays []time.Duration) {
	f.Helper()
	for i := range f.nodes {
		require.Eventually(f, func() bool {
			f.mu.Lock()
			defer f.mu.Unlock()
			from, _ := slices.BinarySearchFunc(f.reports[i], since, func(r report, t time.Time) int { return r.At.Compare(t) })
			for _, r := range f.reports[i][from:] {
				if r.At.After(since) && is(r) {
					delays = append(delays, r.At.Sub(since))
					return true
				}
			}
			return false
		}, time.Minute, 5*time.Millisecond, "node %d: %s", i, what)
	}
	return delays
}
