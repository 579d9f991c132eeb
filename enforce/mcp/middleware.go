package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// Options configure [Protect].
type Options struct {
	// Identify returns a context that carries the session of a request's sender.
	// By default that is the context that the server runs under.
	Identify func(context.Context, sdk.Request) (context.Context, error)
	// Wait is as in [Config].
	Wait time.Duration
}

// Protect adds middleware that puts the gate in front of all of a Go server's
// tools, resources and prompts, and lists only what is in the caller's scope.
// What a handler sends or asks under its own context is labelled like its
// result, and the answers are judged. options may be nil.
//
// Call it before you add other middleware, so that nothing changes a call once
// it is judged. It fills in the schema's defaults first, so that rules see the
// arguments that the handler gets.
func Protect(server *sdk.Server, gate *enforce.Gate, options *Options) {
	options = cmp.Or(options, new(Options))
	server.AddSendingMiddleware(labelSent)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		m := &middleware{checkpoint: newCheckpoint(gate, options.Wait), identify: options.Identify, next: next, locale: localeOf(new(Server))}
		return m.receive
	})
}

type middleware struct {
	*checkpoint
	identify func(context.Context, sdk.Request) (context.Context, error)
	next     sdk.MethodHandler
	locale   locale
	schemas  sync.Map // *schemas by tool name
}

func (m *middleware) receive(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
	if m.identify != nil {
		identified, err := m.identify(ctx, req)
		if err != nil {
			return nil, onWire(refused{err})
		}
		session := m.gate.Session(identified)
		if session == nil {
			return nil, onWire(refused{errNoSession})
		}
		ctx = session.Context(ctx)
	}
	switch req := req.(type) {
	case *sdk.CallToolRequest:
		return m.callTool(ctx, method, req)
	case *sdk.GetPromptRequest:
		return m.passPrompt(ctx, req, "", nil, func(f *flight, judged promptArgs, r reply) (sdk.Result, error) {
			return handle(m, f, method, func(p *sdk.GetPromptParams) {
				p.Arguments, p.InputResponses, p.RequestState = judged.Arguments, r.answers, r.state
				p.Name = judged.Name
			})
		})
	case *sdk.ReadResourceRequest:
		return m.passResource(ctx, req, "", func(f *flight, judged resourceArgs, r reply) (sdk.Result, error) {
			return handle(m, f, method, func(p *sdk.ReadResourceParams) {
				p.URI, p.InputResponses, p.RequestState = judged.URI, r.answers, r.state
			})
		})
	case *sdk.CompleteRequest:
		return m.passComplete(ctx, req, "", func(f *flight, judged completeArgs, _ reply) (sdk.Result, error) {
			return handle(m, f, method, func(p *sdk.CompleteParams) { p.Argument, p.Context = judged.Argument, judged.Context })
		})
	}
	if err := m.judgeSubscriptions(ctx, req); err != nil {
		return nil, err
	}
	result, err := m.next(ctx, method, req)
	if err == nil {
		narrow(m.gate.Session(ctx), result)
	}
	return result, err
}

func (m *middleware) judgeSubscriptions(ctx context.Context, req sdk.Request) error {
	var uris []string
	switch req := req.(type) {
	case *sdk.SubscribeRequest:
		uris = []string{req.Params.URI}
	case *sdk.SubscriptionsListenRequest:
		if wanted := req.Params.Notifications; wanted != nil {
			uris = wanted.ResourceSubscriptions
		}
	}
	for _, uri := range uris {
		granted := func(*flight, resourceArgs, reply) (sdk.Result, error) { return nil, nil }
		if _, err := m.pass(ctx, req, reply{}, resourceErrand(toolSubscribe, "", uri, granted)); err != nil {
			return onWire(err)
		}
	}
	return nil
}

// handle gives the server a copy of the flight's latest request, with what was judged in it.
func handle[T any, P interface {
	*T
	sdk.Params
}](m *middleware, f *flight, method string, judged func(P)) (sdk.Result, error) {
	r := f.round.Load()
	latest, ok := r.req.(*sdk.ServerRequest[P])
	if !ok {
		return nil, errors.New("the requestState belongs to another kind of request")
	}
	req, params := *latest, *latest.Params
	req.Params = &params
	judged(req.Params)
	return m.next(about(withValues{f.call.Context(), r.ctx}, f), method, &req)
}

// withValues ends with a call, and has the values of its latest request, by
// which the SDK finds the stream for a notification.
type withValues struct {
	context.Context
	request context.Context
}

func (c withValues) Value(key any) any {
	if value := context.WithoutCancel(c.request).Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

func (m *middleware) callTool(ctx context.Context, method string, req *sdk.CallToolRequest) (sdk.Result, error) {
	name := req.Params.Name
	s, err := m.schemaOf(ctx, req)
	if err != nil {
		return nil, err
	}
	return m.passTool(ctx, req, errand{
		tool: name, args: s.withDefaults(req.Params.Arguments), check: s.fits, paths: m.locale.paths, folders: m.locale.swept(name),
		send: func(f *flight, judged json.RawMessage, r reply) (sdk.Result, error) {
			return handle(m, f, method, func(p *sdk.CallToolParamsRaw) {
				p.Arguments, p.InputResponses, p.RequestState = judged, r.answers, r.state
			})
		},
	})
}
