package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// lines is a connection with one message a line. Unlike the SDK's it outlives a
// line that is no message, and decodes each line once.
type lines struct {
	in    io.Reader
	out   io.Writer
	limit int
	// stray decides whether a line that is no message ends the connection.
	stray    func(line []byte) error
	overhear func(*jsonrpc.Request) (taken bool)
	end      func() error
	parting  *parting // nil towards a server

	messages chan jsonrpc.Message
	failure  error // set before messages is closed
	closed   chan struct{}
	close    func() error
	writing  chan struct{}
	batches  sync.Map // *batch by the ids of its calls
}

// A batch gathers the responses to calls that came in one list.
type batch struct {
	calls     int
	responses [][]byte
}

func (l *lines) Connect(context.Context) (sdk.Connection, error) {
	l.messages, l.closed, l.writing = make(chan jsonrpc.Message), make(chan struct{}), make(chan struct{}, 1)
	l.close = sync.OnceValue(func() error { close(l.closed); return l.end() })
	go func() {
		l.failure = cmp.Or(l.scan(), io.EOF)
		l.parting.wait(l.closed)
		close(l.messages)
	}()
	return l, nil
}

func (l *lines) scan() error {
	scanner := bufio.NewScanner(l.in)
	scanner.Buffer(make([]byte, 64<<10), l.limit+len("\n"))
	searched := 0 // so that a long line is not searched again at each read
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	for scanner.Scan() {
		line := bytes.Clone(bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff"))))
		if len(line) == 0 {
			continue
		}
		messages := l.decode(line)
		if messages == nil {
			if err := l.stray(line); err != nil {
				return err
			}
		}
		for _, message := range messages {
			if r, ok := message.(*jsonrpc.Request); ok && !r.IsCall() && l.overhear != nil && l.overhear(r) {
				continue
			}
			l.parting.note(message, false)
			select {
			case l.messages <- message:
			case <-l.closed:
				return nil
			}
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a message is past the limit of %d MiB", l.limit>>20)
	}
	return scanner.Err()
}

// decode returns a line's messages, or nil if any is malformed.
func (l *lines) decode(line []byte) (messages []jsonrpc.Message) {
	texts, listed := []json.RawMessage{line}, line[0] == '['
	if listed {
		if texts = nil; json.Unmarshal(line, &texts) != nil {
			return nil
		}
	}
	calls := map[jsonrpc.ID]bool{}
	for _, text := range texts {
		message, err := jsonrpc.DecodeMessage(text)
		if err != nil {
			return nil
		}
		if r, ok := message.(*jsonrpc.Request); listed && ok && r.IsCall() {
			calls[r.ID] = true
		}
		messages = append(messages, message)
	}
	if len(calls) > 0 {
		b := &batch{calls: len(calls)}
		for id := range calls {
			l.batches.Store(id, b)
		}
	}
	return messages
}

func (l *lines) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, open := <-l.messages:
		if !open {
			return nil, l.failure
		}
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lines) Write(ctx context.Context, message jsonrpc.Message) error {
	defer l.parting.note(message, true)
	text, err := jsonrpc.EncodeMessage(message)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	select {
	case l.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		if found, listed := l.batches.LoadAndDelete(response.ID); listed {
			b := found.(*batch)
			if b.responses = append(b.responses, text); len(b.responses) < b.calls {
				<-l.writing
				return nil
			}
			text = append(append([]byte("["), bytes.Join(b.responses, []byte(","))...), ']')
		}
	}
	if ctx.Done() == nil {
		return l.send(text)
	}
	// A peer that has stopped reading must not keep a call from being cancelled. The line is still written whole.
	written := make(chan error, 1)
	go func() { written <- l.send(text) }()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send writes a line, and ends the turn to write.
func (l *lines) send(text []byte) error {
	_, err := l.out.Write(append(text, '\n'))
	<-l.writing
	return err
}

func (l *lines) Close() error      { return l.close() }
func (l *lines) SessionID() string { return "" }
