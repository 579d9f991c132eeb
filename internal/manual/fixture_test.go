package manual_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

const desk = `name: desk
default: allow
rules: [{id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny, reason: Too much.}]
`

type refundArgs struct {
	OrderID string  `json:"order_id"`
	Amount  float64 `json:"amount"`
}

func doRefund(_ context.Context, in refundArgs) (string, error) {
	return fmt.Sprint("refunded ", in.Amount), nil
}

// policyOn returns the first policy that a page shows.
func policyOn(t *testing.T, page string) string {
	all := blocks(t, filepath.Join(root, page))
	i := slices.IndexFunc(all, func(b block) bool { return b.language == "yaml" })
	require.NotEqual(t, -1, i, "%s shows no policy", page)
	return withName(all[i].text)
}

// inFolder moves the test to a new folder, with source as its stilegate.yaml.
func inFolder(t *testing.T, source string) (context.Context, *policy.Policy) {
	t.Chdir(t.TempDir())
	write(t, "stilegate.yaml", source)
	pol, err := policy.Load("stilegate.yaml")
	require.NoError(t, err)
	return t.Context(), pol
}

// inSession is inFolder with an open gate, and a session in the context.
func inSession(t *testing.T, source, role string) (context.Context, *enforce.Gate) {
	_, pol := inFolder(t, source)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: pol})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gate.Close()) })
	return start(t, gate, "agent-1", role), gate
}

func start(t *testing.T, gate *enforce.Gate, agent, role string) context.Context {
	ctx, _, err := gate.Start(t.Context(), enforce.SessionConfig{Agent: agent, Role: role})
	require.NoError(t, err)
	return ctx
}

func write(t *testing.T, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
	require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
}

// refundIn makes one call through the gate.
func refundIn(ctx context.Context, gate *enforce.Gate, amount float64) error {
	_, err := enforce.Tool(gate, "refund", doRefund)(ctx, refundArgs{"A1", amount})
	return err
}

// standardStreams gives the test an empty standard input, and a standard
// output that printed returns.
func standardStreams(t *testing.T) (printed func() string) {
	in, err := os.Open(os.DevNull)
	require.NoError(t, err)
	out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
	require.NoError(t, err)
	stdin, stdout := os.Stdin, os.Stdout
	os.Stdin, os.Stdout = in, out
	t.Cleanup(func() {
		os.Stdin, os.Stdout = stdin, stdout
		in.Close()
		out.Close()
	})
	return func() string { return read(t, out.Name()) }
}

// need skips a test that lacks a program, except in CI.
func need(t testing.TB, programs ...string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skip(err)
		}
	}
}
