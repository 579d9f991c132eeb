package enforce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/wire"
)

// maxCompared is the longest response that is hashed for the log and the loop
// guard, where the policy has no other use for it.
const maxCompared = 1 << 20

// A reply is the part of an exchange that follows the response's body.
type reply struct {
	body io.Closer

	reading sync.Mutex
	from    io.Reader
	seen    outcome
	done    error // what Read returns once the call has ended
}

// receive puts the gate between a response's body and the agent. It returns
// only when the agent may see the status and headers.
func (x *exchange) receive(resp *http.Response) error {
	body := resp.Body
	x.body, x.from, x.seen.unknown = body, x.secrets.Mask(resp), true
	conn, upgraded := body.(io.Writer)
	upgraded = upgraded && resp.StatusCode == http.StatusSwitchingProtocols
	whole := !upgraded && (body == http.NoBody || resp.ContentLength == 0)
	if x.watched && !whole {
		x.from, whole = wire.Gather(resp, x.from, canon.MaxJSONSize)
	}
	if x.model != nil && resp.StatusCode/100 == 2 {
		x.answer = x.model.Watch(x.from, wire.IsEventStream(resp))
		x.from = x.answer
	}
	if whole {
		return x.deliverWhole(resp)
	}
	if len(x.labels) > 0 {
		// What is still to come is not known, so the stream gets every label that it might.
		x.seen.labels, x.from = x.labels, wire.Screen(x.from, x.learnPiece)
		if err := x.learnPiece(nil); err != nil {
			return errors.Join(err, x.Close())
		}
	}
	if resp.Body = x; upgraded {
		resp.Body = x.newSocket(conn)
	}
	return nil
}

// deliverWhole ends the call on a body that has arrived, and hands that over.
func (x *exchange) deliverWhole(resp *http.Response) (err error) {
	if resp.Body != http.NoBody {
		x.seen.result, err = io.ReadAll(x.from)
		x.body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(x.seen.result))
	}
	x.seen.unknown = false
	return x.end(err)
}

func (x *exchange) learnPiece(content []any) error {
	c := &x.call
	if err := c.session.memory.Learn(context.WithoutCancel(c.caller), c.origin(), x.labels, content, nil); err != nil {
		return fmt.Errorf("%w, but its response is withheld, since the gate could not store its labels: %w", ErrRan, err)
	}
	return nil
}

func (x *exchange) Read(p []byte) (int, error) {
	x.reading.Lock()
	defer x.reading.Unlock()
	if x.done != nil {
		return 0, x.done
	}
	n, err := x.from.Read(p)
	o := &x.seen
	if o.size += int64(n); o.size <= maxCompared || x.watched && o.size <= canon.MaxJSONSize {
		o.result = append(o.result, p[:n]...)
	}
	switch err {
	case nil:
	case io.EOF:
		o.unknown = o.size > int64(len(o.result))
		if x.done = x.end(nil); x.done != nil {
			return 0, x.done
		}
		x.done = io.EOF
	default:
		x.done = x.end(err)
	}
	return n, x.done
}

func (x *exchange) Close() error {
	err := x.body.Close() // first, since it interrupts a Read
	x.reading.Lock()
	defer x.reading.Unlock()
	if x.done == nil {
		x.done = http.ErrBodyReadAfterClose
		err = errors.Join(err, x.end(nil))
	}
	return err
}

func (x *exchange) end(cause error) error {
	x.charge(&x.call)
	x.seen.err = cause
	_, err := x.call.end(&x.seen)
	return err
}
