package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// forward sends one request to the server, and never sends it again.
func (u *upstream) forward(f *flight, do func(context.Context, *link, sdk.Meta) (sdk.Result, error)) (sdk.Result, error) {
	ctx := f.call.Context()
	l, err := u.reach(ctx)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, f.unsent(fmt.Errorf("server %q cannot be reached, so the call was not sent: %w", u.Name, err))
	}
	token := l.board(f)
	defer l.leave(token)
	result, err := do(ctx, l, l.meta(f, token))
	f.begun = true
	answer, _ := errors.AsType[*jsonrpc.Error](err)
	switch _, ours := errors.AsType[refused](err); {
	case err == nil || ours:
		return result, err
	case ctx.Err() != nil:
		return nil, refused{fmt.Errorf("the call was stopped, and may have run: %w", context.Cause(ctx))}
	case answer != nil && answer.Code != codeNotDelivered:
		if why := f.unanswered.Load(); why != nil {
			return nil, refused{fmt.Errorf("%w; %w", answer, why.error)}
		}
		return nil, answer
	case u.Command != "" || errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, sdk.ErrSessionMissing):
		sleep(ctx, 3*time.Second, l.retired) // so that the agent's next call does not meet the same end
	}
	u.gateway.log.Warn("an MCP server gave no answer that could be read", "server", u.Name, "error", withoutURL(err))
	what := "gave no answer that could be read"
	if pastLimit(err) {
		what = fmt.Sprintf("sent a message past the limit of %d MiB", maxAnswer>>20)
	}
	return nil, refused{fmt.Errorf("server %q %s. The call may have run, and was not repeated", u.Name, what)}
}

// codeNotDelivered is the SDK's own, for a failure of its transport.
const codeNotDelivered = -32005

// unsent refunds a call of which the server has seen nothing.
func (f *flight) unsent(err error) error {
	if f.begun {
		return refused{err}
	}
	return enforce.NoEffect(refused{err})
}

// ownMeta leaves out what the protocol says of the server, since the client talks to the gateway.
func ownMeta(meta sdk.Meta) sdk.Meta {
	meta = maps.Clone(meta)
	delete(meta, sdk.MetaKeyServerInfo)
	return meta
}

func (g *Gateway) callTool(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	e, known := g.published.Load().tools[req.Params.Name]
	if !known {
		return nil, unknown("tool", req.Params.Name)
	}
	var judgedBy *tool
	u := e.from
	pinned, unclear := g.pinPaths(ctx, u.locale, req.Params.Name, req.Params.Arguments)
	return g.passTool(ctx, req, errand{
		tool: req.Params.Name, server: u.Name, args: pinned,
		paths: u.locale.paths, folders: u.locale.swept(e.name), meanings: u.locale.meanings,
		check: func(args map[string]any) error {
			if unclear != nil {
				return unclear
			}
			if judgedBy = u.offer.Load().tools[e.name]; judgedBy == nil {
				return errors.New("the server no longer has it")
			}
			if judgedBy.withheld != nil {
				return judgedBy.withheld
			}
			return judgedBy.fits(args)
		},
		send: func(f *flight, judged json.RawMessage, r reply) (sdk.Result, error) {
			return u.forward(f, func(ctx context.Context, l *link, meta sdk.Meta) (sdk.Result, error) {
				// A restart may have come between.
				if t := u.offer.Load().tools[e.name]; t == nil || t.withheld != nil || judgedBy != nil && t.definition != judgedBy.definition {
					return nil, f.unsent(errors.New("the tool's definition has changed, so the call was not sent"))
				}
				got, err := l.CallTool(ctx, &sdk.CallToolParams{Meta: meta, Name: e.name, Arguments: judged, InputResponses: r.answers, RequestState: r.state})
				if err != nil {
					return nil, err
				}
				if why := f.unanswered.Load(); why != nil && got.IsError {
					got.Content = append(got.Content, &sdk.TextContent{Text: why.Error()})
				}
				return &sdk.CallToolResult{
					Meta: ownMeta(got.Meta), Content: got.Content, StructuredContent: got.StructuredContent, IsError: got.IsError,
					InputRequests: got.InputRequests, RequestState: got.RequestState,
				}, nil
			})
		},
	})
}

func unknown(kind, name string) error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown %s %q", kind, name)}
}

func (g *Gateway) getPrompt(ctx context.Context, req *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
	e, known := g.published.Load().prompts[req.Params.Name]
	var p *prompt
	if known {
		p = e.from.offer.Load().prompts[e.name]
	}
	if p == nil {
		return nil, unknown("prompt", req.Params.Name)
	}
	return g.passPrompt(ctx, req, e.from.Name, p.withheld, func(f *flight, judged promptArgs, r reply) (sdk.Result, error) {
		return e.from.forward(f, func(ctx context.Context, l *link, meta sdk.Meta) (sdk.Result, error) {
			got, err := l.GetPrompt(ctx, &sdk.GetPromptParams{Meta: meta, Name: e.name, Arguments: judged.Arguments, InputResponses: r.answers, RequestState: r.state})
			if err != nil {
				return nil, err
			}
			return &sdk.GetPromptResult{
				Meta: ownMeta(got.Meta), Description: got.Description, Messages: got.Messages, InputRequests: got.InputRequests, RequestState: got.RequestState,
			}, nil
		})
	})
}

func (g *Gateway) readResource(ctx context.Context, req *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	u := g.owner(req.Params.URI)
	if u == nil {
		return nil, sdk.ResourceNotFoundError(req.Params.URI)
	}
	return g.passResource(ctx, req, u.Name, func(f *flight, judged resourceArgs, r reply) (sdk.Result, error) {
		return u.forward(f, func(ctx context.Context, l *link, meta sdk.Meta) (sdk.Result, error) {
			got, err := l.ReadResource(ctx, &sdk.ReadResourceParams{Meta: meta, URI: judged.URI, InputResponses: r.answers, RequestState: r.state})
			if err != nil {
				return nil, err
			}
			result := &sdk.ReadResourceResult{Meta: ownMeta(got.Meta), Contents: []*sdk.ResourceContents{}, InputRequests: got.InputRequests, RequestState: got.RequestState}
			for _, part := range got.Contents { // the SDK's client may cache them, and its server writes to them
				if part != nil {
					result.Contents = append(result.Contents, new(*part))
				}
			}
			return result, nil
		})
	})
}

func (g *Gateway) complete(ctx context.Context, req *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
	ref := *req.Params.Ref
	var u *upstream
	if e, known := g.published.Load().prompts[ref.Name]; known {
		u, ref.Name = e.from, e.name
	} else if ref.URI != "" {
		u = g.owner(ref.URI)
	}
	if u == nil {
		return nil, unknown("prompt or resource", ref.Name+ref.URI)
	}
	return g.passComplete(ctx, req, u.Name, func(f *flight, judged completeArgs, _ reply) (sdk.Result, error) {
		return u.forward(f, func(ctx context.Context, l *link, meta sdk.Meta) (sdk.Result, error) {
			if l.capabilities().Completions == nil {
				return new(sdk.CompleteResult), nil
			}
			got, err := l.Complete(ctx, &sdk.CompleteParams{Meta: meta, Ref: &ref, Argument: judged.Argument, Context: judged.Context})
			if err != nil {
				return nil, err
			}
			return &sdk.CompleteResult{Meta: ownMeta(got.Meta), Completion: got.Completion}, nil
		})
	})
}

const maxSubscriptions = 10_000

func (g *Gateway) subscribe(ctx context.Context, req *sdk.SubscribeRequest) error {
	u := g.owner(req.Params.URI)
	if u == nil {
		return sdk.ResourceNotFoundError(req.Params.URI)
	}
	_, err := g.pass(ctx, req, reply{}, resourceErrand(toolSubscribe, u.Name, req.Params.URI, func(f *flight, judged resourceArgs, _ reply) (sdk.Result, error) {
		return u.forward(f, func(ctx context.Context, l *link, _ sdk.Meta) (sdk.Result, error) {
			if _, known := u.subscribed.Load(judged.URI); !known && u.subscriptions.Load() >= maxSubscriptions {
				return nil, f.unsent(fmt.Errorf("the gateway is at its limit of %d subscriptions to server %q", maxSubscriptions, u.Name))
			}
			if err := l.Subscribe(ctx, &sdk.SubscribeParams{URI: judged.URI}); err != nil {
				return nil, err
			}
			if _, known := u.subscribed.Swap(judged.URI, true); !known {
				u.subscriptions.Add(1)
			}
			return nil, nil
		})
	}))
	return onWire(err)
}

// updated tells the clients that have subscribed to one of this server's resources.
func (u *upstream) updated(ctx context.Context, uri string) {
	if _, asked := u.subscribed.Load(uri); asked {
		_ = u.gateway.front.ResourceUpdated(ctx, &sdk.ResourceUpdatedNotificationParams{URI: uri}) // it only logs
	}
}
