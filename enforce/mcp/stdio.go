package mcp

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// ownStdio is the transport to a client on this process's standard input and output.
// It calls left when the input ends.
func ownStdio(left func()) sdk.Transport {
	return &lines{in: os.Stdin, out: os.Stdout, limit: maxMessage, parting: newParting(left), end: func() error { return nil }, stray: func([]byte) error {
		// One write, so that it cannot come in the middle of another.
		_, err := os.Stdout.WriteString(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is no JSON-RPC message"}}` + "\n")
		return err
	}}
}

// A process is the transport to a server that the gateway starts.
type process struct {
	*Server
	overhear func(*jsonrpc.Request) bool
}

// grace is how long a process has to exit once its input has ended, and again after a signal.
const grace = time.Second

func (p process) Connect(ctx context.Context) (sdk.Connection, error) {
	running, stop := context.WithCancel(context.Background())
	cmd := exec.CommandContext(running, p.Command, p.Args...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.Dir, p.environment(), os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, grace
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	err := errors.Join(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	// The SDK closes a connection only once its writes are done, and a server that is stuck reads none.
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })
	end := func() error {
		defer stop()
		defer time.AfterFunc(grace, stop).Stop()
		_ = in.Close() // it may have exited
		return cmd.Wait()
	}
	return (&lines{in: out, out: in, limit: maxAnswer, end: end, overhear: p.overhear, stray: misprint}).Connect(ctx)
}

// misprint lets pass what servers print by mistake, such as a banner. A broken
// message ends the connection, since a call may be waiting for it.
func misprint(line []byte) error {
	if line[0] == '{' && bytes.Contains(line, []byte(`"jsonrpc"`)) {
		return errors.New("it sent a malformed message")
	}
	return nil
}
