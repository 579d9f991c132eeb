package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A sieve reads the lines that keep accepts. The SDK ends a connection at the
// first that is no message.
type sieve struct {
	lines *bufio.Scanner
	keep  func(line []byte) bool
	rest  []byte
}

func sift(r io.Reader, limit int, keep func(line []byte) bool) io.ReadCloser {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), limit)
	searched := 0 // so that a long line is not searched again at each read
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return io.NopCloser(&sieve{lines: lines, keep: keep})
}

func (s *sieve) Read(p []byte) (int, error) {
	for len(s.rest) == 0 {
		if !s.lines.Scan() {
			return 0, cmp.Or(s.lines.Err(), io.EOF)
		}
		if line := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\ufeff"))); len(line) > 0 && s.keep(line) {
			s.rest = append(slices.Clip(line), '\n')
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// ownStdio is the transport to a client on this process's standard input and output.
func ownStdio() sdk.Transport {
	return &sdk.IOTransport{Writer: unclosed{os.Stdout}, MaxLineLength: -1, Reader: sift(os.Stdin, maxMessage, func(line []byte) bool {
		messages := []json.RawMessage{line}
		if line[0] == '[' && json.Unmarshal(line, &messages) != nil {
			messages = nil
		}
		if len(messages) > 0 && !slices.ContainsFunc(messages, func(m json.RawMessage) bool { _, err := jsonrpc.DecodeMessage(m); return err != nil }) {
			return true
		}
		// One write, so that it cannot come in the middle of another.
		_, _ = os.Stdout.WriteString(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is no JSON-RPC message"}}` + "\n")
		return false
	})}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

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
	end := func() error {
		defer stop()
		defer time.AfterFunc(grace, stop).Stop()
		_ = in.Close() // it may have exited
		return cmd.Wait()
	}
	return (&sdk.IOTransport{Reader: sift(out, maxAnswer, p.keep), Writer: input{in, end}, MaxLineLength: -1}).Connect(ctx)
}

// keep takes notifications, and drops what servers print by mistake, such as a banner.
func (p process) keep(line []byte) bool {
	return bytes.Contains(line, []byte(`"jsonrpc"`)) && (line[0] == '{' || json.Valid(line)) && !notification(line, p.overhear)
}

// An input is a process's, and closing it ends the process.
type input struct {
	io.Writer
	end func() error
}

func (in input) Close() error { return in.end() }
