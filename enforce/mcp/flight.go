package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// A flight is one call from its judging to its end, over however many requests.
type flight struct {
	errand
	abilities
	*checkpoint
	number  uint64
	session *enforce.Session
	call    *enforce.Call
	ctx     context.Context
	cancel  context.CancelFunc
	begun   bool // whether a server has been sent any of it

	round atomic.Pointer[round]
	turns chan turn

	asking  sync.Mutex // the client gets one set of questions at a time
	showing sync.Mutex // the call labels one thing at a time, and nothing once it is over
	over    bool
	// unanswered is why a question that the server asked by a request of its own got no answer.
	unanswered atomic.Pointer[refused]

	noting  sync.Mutex
	backlog int
	sent    chan struct{} // closed once the last notification has gone
	reached *float64      // the last progress
}

// A round is the request that waits for a flight's next turn.
type round struct {
	ctx context.Context
	req sdk.Request
}

// A turn is a flight's result, or its questions with the ticket for answering them.
type turn struct {
	result    sdk.Result
	err       error
	questions sdk.InputRequestMap
	ticket    string
	panicked  any
}

func (t turn) outcome() (turn, error) {
	if t.panicked != nil {
		panic(t.panicked)
	}
	return t, t.err
}

// land hands over the last turn, in place of any questions that nobody took.
func (f *flight) land(last turn) {
	f.flush()
	select {
	case <-f.turns:
	default:
	}
	f.turns <- last
}

// finish lets the last messages be labelled and sent, and refuses later ones.
func (f *flight) finish() {
	f.flush()
	f.showing.Lock()
	defer f.showing.Unlock()
	f.over = true
}

// rescue ends the call of a handler that panicked, and hands the panic to the
// request's goroutine, where the server's own middleware expects it.
func (f *flight) rescue() {
	if p := recover(); p != nil {
		if f.finish(); f.call != nil {
			_, _ = f.call.End(nil, errors.New("the handler panicked")) // the panic is the news
		}
		f.land(turn{panicked: p})
	}
}

// maxBacklog is how many notifications wait for a slow client before more are dropped.
const maxBacklog = 256

// notify sends in order, and never makes the server's reader wait for a client.
// The message gets the labels of the flights in from.
func (f *flight) notify(from []*flight, send func(context.Context, *sdk.ServerSession) error) {
	f.noting.Lock()
	defer f.noting.Unlock()
	if f.backlog == maxBacklog {
		return
	}
	r, before, sent := f.round.Load(), f.sent, make(chan struct{})
	f.backlog, f.sent = f.backlog+1, sent
	go func() {
		defer close(sent)
		if before != nil {
			<-before
		}
		_ = send(about(r.ctx, from...), r.req.GetSession().(*sdk.ServerSession)) // the client has gone
		f.noting.Lock()
		defer f.noting.Unlock()
		f.backlog--
	}()
}

func (f *flight) flush() {
	f.noting.Lock()
	sent := f.sent
	f.noting.Unlock()
	if sent != nil {
		select {
		case <-sent:
		case <-f.ctx.Done():
		}
	}
}

const progressToken = "progressToken"

// progress tells a client that has asked for it. The protocol wants each figure
// above the last, and the gate may have sent the first.
func (f *flight) progress(p sdk.ProgressNotificationParams, from ...*flight) {
	if p.ProgressToken = f.round.Load().req.GetParams().GetMeta()[progressToken]; p.ProgressToken == nil {
		return
	}
	f.noting.Lock()
	behind := f.reached != nil && p.Progress <= *f.reached
	if !behind {
		f.reached = &p.Progress
	}
	f.noting.Unlock()
	if !behind {
		p.Meta = nil
		f.notify(from, func(ctx context.Context, client *sdk.ServerSession) error { return client.NotifyProgress(ctx, &p) })
	}
}
