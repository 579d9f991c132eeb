package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

var (
	errNoSession = errors.New("the context carries no session: pass on the one that Gate.Start returns")
	errClosed    = errors.New("the gateway is closed")
)

// A checkpoint takes requests through a gate. The gateway and the middleware share it.
type checkpoint struct {
	gate *enforce.Gate
	wait time.Duration

	alive    context.Context
	end      context.CancelFunc
	closing  sync.RWMutex // keeps running from growing once it is waited for
	running  sync.WaitGroup
	launched atomic.Uint64
	parked   sync.Map // flights that wait for the client's answers, by ticket
}

func newCheckpoint(gate *enforce.Gate, wait time.Duration) *checkpoint {
	c := &checkpoint{gate: gate, wait: wait}
	c.alive, c.end = context.WithCancel(context.Background())
	return c
}

func (c *checkpoint) close() {
	c.closing.Lock()
	c.end()
	c.closing.Unlock()
	c.running.Wait()
}

// An errand is a request as the gate is to judge it.
type errand struct {
	tool, server string
	args         any
	check        func(args map[string]any) error
	paths        func(args map[string]any) []string
	folders      func(args map[string]any) []string
	meanings     func(path string) []string
	// send does it once with the judged arguments. It is called again only to
	// answer a result that asks for input.
	send func(f *flight, judged json.RawMessage, r reply) (sdk.Result, error)
}

// A reply is what a client adds to a request when it makes it again.
type reply struct {
	answers sdk.InputResponseMap
	state   string
}

// A refused is the gate's error and not the server's.
type refused struct{ error }

func (r refused) Unwrap() error { return r.error }

// pass takes a request to its result, or to the server's next questions.
func (c *checkpoint) pass(ctx context.Context, req sdk.Request, r reply, e errand) (turn, error) {
	if r.state != "" {
		f, err := c.resume(ctx, req, r, e.tool)
		if err != nil {
			return turn{}, err
		}
		return f.next(ctx, req)
	}
	if !c.enter() {
		return turn{}, errClosed
	}
	f := &flight{errand: e, checkpoint: c, number: c.launched.Add(1), session: c.gate.Session(ctx), turns: make(chan turn, 1)}
	f.round.Store(&round{ctx, req})
	if f.abilities = abilitiesOf(req); f.abilities == (abilities{}) {
		f.ctx, f.cancel = context.WithCancel(ctx)
		f.run(r)
		return (<-f.turns).outcome()
	}
	// The call outlives the request if the server asks the client something.
	f.ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go f.run(r)
	return f.next(ctx, req)
}

// enter reports whether a flight may start.
func (c *checkpoint) enter() bool {
	c.closing.RLock()
	defer c.closing.RUnlock()
	if c.alive.Err() != nil {
		return false
	}
	c.running.Add(1)
	return true
}

func (f *flight) run(r reply) {
	defer f.running.Done()
	defer f.cancel()
	defer context.AfterFunc(f.alive, f.cancel)()
	defer f.rescue()
	result, err := f.fly(r)
	f.land(turn{result: result, err: err})
}

// next waits for the flight's next turn, and cancels it if the request is.
func (f *flight) next(ctx context.Context, req sdk.Request) (turn, error) {
	leave := context.AfterFunc(ctx, f.cancel)
	t := <-f.turns
	// A client of an earlier revision is asked within this same request.
	if t.questions == nil || speaksSessionless(req) {
		leave()
	}
	return t.outcome()
}

func (f *flight) fly(r reply) (sdk.Result, error) {
	hook, relative := enforce.Hook{Check: f.check, Paths: f.paths, Folders: f.folders}, false
	if f.meanings != nil {
		hook.Meanings = func(path string) []string {
			meanings := f.meanings(path)
			relative = relative || len(meanings) > 0 && !filepath.IsAbs(path)
			return meanings
		}
	}
	call, err := f.begin(f.tool, f.args, hook)
	if err != nil {
		return nil, f.advise(err, relative)
	}
	f.call = call
	if r.answers, err = f.judgeAnswers(r.answers); err != nil {
		return settle(call, nil, enforce.NoEffect(err))
	}
	result, err := f.converse(r)
	f.asking.Lock() // no question is being labelled, or will be
	defer f.asking.Unlock()
	f.finish()
	return settle(call, result, err)
}

// begin waits for a held call's answer while the client is there, and at most for the configured time.
func (f *flight) begin(tool string, args any, hook enforce.Hook) (*enforce.Call, error) {
	var undo []func() bool
	hook.Waits = func(held *enforce.Refusal) {
		f.progress(sdk.ProgressNotificationParams{Message: fmt.Sprintf("Waiting for a person to approve %s (%s).", held.ID, held.Rule)})
		if presence, ok := f.round.Load().ctx.Value(presenceKey{}).(context.Context); ok {
			undo = append(undo, context.AfterFunc(presence, f.cancel))
		}
		if f.wait != 0 {
			undo = append(undo, time.AfterFunc(f.wait, f.cancel).Stop)
		}
	}
	call, err := f.gate.Begin(enforce.WaitForApproval(f.ctx), tool, args, hook)
	for _, stop := range undo {
		stop()
	}
	if err != nil {
		return nil, refused{err}
	}
	return call, nil
}

// settle ends a call, and returns what the client may have.
func settle(call *enforce.Call, result sdk.Result, failure error) (sdk.Result, error) {
	var c content
	if failure == nil {
		c.add(result)
	} else {
		c.addError(failure)
	}
	if show, err := call.End(enforce.Parts(c), failure); !show {
		return nil, refused{err}
	}
	return result, failure // if the gate could not settle the call, it refuses the next
}

func speaksSessionless(req sdk.Request) bool {
	version, _ := req.GetParams().GetMeta()[sdk.MetaKeyProtocolVersion].(string)
	return version >= sessionless
}

// same reports whether two sessions are one, even if it was started twice.
func same(a, b *enforce.Session) bool {
	return a == b || a != nil && b != nil && a.ID() == b.ID() && a.Grant() == b.Grant()
}
