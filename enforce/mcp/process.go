package mcp

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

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
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = p.Dir, p.environment(), os.Stderr, grace
	// Not StdoutPipe, which Wait would close before the last answer is read.
	out, its, outErr := os.Pipe()
	defer its.Close()
	cmd.Stdout = its
	in, inErr := cmd.StdinPipe()
	err := errors.Join(inErr, outErr)
	var killFamily func()
	if err == nil {
		killFamily, err = startFamily(cmd)
	}
	if err != nil {
		stop()
		_ = out.Close() // the first error is the cause
		return nil, err
	}
	// Most servers run under a launcher such as npx, and some start helpers.
	// One that was left would also keep the output open, and a call waiting.
	exited := make(chan error, 1)
	go func() {
		err := cmd.Wait()
		killFamily()
		exited <- err
	}()
	// The SDK closes a connection only once its writes are done, and a server that is stuck reads none.
	context.AfterFunc(ctx, func() { time.AfterFunc(grace, stop) })
	end := func() error {
		defer out.Close()
		defer stop()
		defer time.AfterFunc(grace, stop).Stop()
		_ = in.Close() // it may have exited
		return <-exited
	}
	return (&lines{in: out, out: in, limit: maxAnswer, end: end, overhear: p.overhear, stray: misprint}).Connect(ctx)
}

func (s *Server) environment() []string {
	names := []string{"PATH", "HOME", "TMPDIR"}
	if runtime.GOOS == "windows" {
		names = []string{"PATH", "PATHEXT", "SYSTEMROOT", "COMSPEC", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"}
	}
	env := []string{} // nil would pass on everything
	for _, name := range names {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range s.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// misprint lets pass what servers print by mistake, such as a banner. A broken
// message ends the connection, since a call may be waiting for it.
func misprint(line []byte) error {
	if line[0] == '{' && bytes.Contains(line, []byte(`"jsonrpc"`)) {
		return errors.New("it sent a malformed message")
	}
	return nil
}
