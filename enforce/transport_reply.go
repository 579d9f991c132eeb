package enforce

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/stilegate/stilegate/enforce/internal/busy"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/wire"
)

// maxCompared is the longest response that is hashed for the log and the loop
// guard, where the policy has no other use for it.
const maxCompared = 1 << 20

// receive puts the gate between a response's body and the agent. It returns
// only when the agent may see the status and headers.
func (x *exchange) receive(resp *http.Response) error {
	body := &x.body
	body.From, body.Closer, body.Keep, body.Call = x.secrets.Mask(resp), resp.Body, maxCompared, x
	conn, upgraded := resp.Body.(io.Writer)
	upgraded = upgraded && resp.StatusCode == http.StatusSwitchingProtocols
	whole := !upgraded && (resp.Body == http.NoBody || resp.ContentLength == 0)
	if x.watched && !whole {
		body.Keep = canon.MaxJSONSize
		body.From, whole = wire.Gather(resp, body.From, canon.MaxJSONSize)
	}
	if x.model != nil {
		body.From = x.model.Watch(resp, body.From)
	}
	if whole {
		x.labels = nil // the policy's sources decide, on the result itself
		return body.DeliverWhole(resp)
	}
	if len(x.labels) > 0 {
		// What is still to come is not known, so the stream gets every label that it might.
		body.From = wire.Screen(body.From, x.learnPiece)
		if err := x.learnPiece(nil); err != nil {
			return errors.Join(err, body.Close())
		}
	}
	body.TieTo(x.gate.life, busy.ErrClosed) // or Close would wait for a body that was never closed
	if resp.Body = body; upgraded {
		resp.Body = x.newSocket(conn)
	}
	return nil
}

func (x *exchange) learnPiece(content []any) error {
	c := &x.call
	if err := c.session.memory.Learn(context.WithoutCancel(c.caller), c.origin(), x.labels, content, nil); err != nil {
		return c.gate.withhold(err)
	}
	return nil
}

// End ends the call once its response has been read, or closed.
func (x *exchange) End(seen wire.Seen) error {
	c := &x.call
	if x.model != nil {
		for unit, amount := range x.model.Costs {
			_ = c.used.add(unit, amount) // a cost is never negative
		}
	}
	_, err := c.end(&outcome{result: seen.Start, size: seen.Size, unknown: !seen.Whole, err: seen.Err, labels: x.labels})
	return err
}
