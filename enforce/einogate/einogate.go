// Package einogate puts the gate in front of an Eino agent's tools. It is a
// module of its own, so that the gate does not depend on Eino.
package einogate

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/stilegate/stilegate/enforce"
)

// Tools puts the gate in front of a node's tools, after its other middleware.
// Eino has a slot for each kind of tool, and a kind whose slot is empty runs unjudged.
func Tools(gate *enforce.Gate, config compose.ToolsNodeConfig) compose.ToolsNodeConfig {
	g := glue{gate, config.ToolAliases}
	config.ToolCallMiddlewares = append(slices.Clip(config.ToolCallMiddlewares), compose.ToolMiddleware{
		Invokable: func(next compose.InvokableToolEndpoint) compose.InvokableToolEndpoint {
			return invoke(g, next, plain, func(o *compose.ToolOutput) *string { return &o.Result })
		},
		EnhancedInvokable: func(next compose.EnhancedInvokableToolEndpoint) compose.EnhancedInvokableToolEndpoint {
			return invoke(g, next, enhanced, func(o *compose.EnhancedInvokableToolOutput) **schema.ToolResult { return &o.Result })
		},
		Streamable: func(next compose.StreamableToolEndpoint) compose.StreamableToolEndpoint {
			return stream(g, next, plain, func(o *compose.StreamToolOutput) **schema.StreamReader[string] { return &o.Result })
		},
		EnhancedStreamable: func(next compose.EnhancedStreamableToolEndpoint) compose.EnhancedStreamableToolEndpoint {
			return stream(g, next, enhanced, func(o *compose.EnhancedStreamableToolOutput) **schema.StreamReader[*schema.ToolResult] {
				return &o.Result
			})
		},
	})
	if unknown := config.UnknownToolsHandler; unknown != nil { // it may run tools too, and gets no middleware
		judged := invoke(g, func(ctx context.Context, in *compose.ToolInput) (*string, error) {
			result, err := unknown(ctx, in.Name, in.Arguments)
			return &result, err
		}, plain, func(result *string) *string { return result })
		config.UnknownToolsHandler = func(ctx context.Context, name, args string) (string, error) {
			result, err := judged(ctx, &compose.ToolInput{Name: name, Arguments: args})
			if err != nil {
				return "", err
			}
			return *result, nil
		}
	}
	return config
}

type glue struct {
	gate    *enforce.Gate
	aliases map[string]compose.ToolAliasConfig
}

type endpoint[Out any] = func(context.Context, *compose.ToolInput) (*Out, error)

func invoke[Out, T any](g glue, next endpoint[Out], k kind[T], result func(*Out) *T) endpoint[Out] {
	return func(ctx context.Context, in *compose.ToolInput) (*Out, error) {
		name, args := g.call(ctx, in)
		out, err := enforce.DoParts(ctx, g.gate, name, args, func(ctx context.Context, judged json.RawMessage) (*Out, error) {
			return next(ctx, with(*in, judged))
		}, func(out *Out) enforce.Parts { return k.parts(*result(out)) })
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
			out = new(Out)
			*result(out), err = k.of(refusal.Error()), interrupt(ctx, refusal, args)
		}
		return out, err
	}
}

func stream[Out, T any](g glue, next endpoint[Out], k kind[T], result func(*Out) **schema.StreamReader[T]) endpoint[Out] {
	return func(ctx context.Context, in *compose.ToolInput) (*Out, error) {
		name, args := g.call(ctx, in)
		pieces, err := enforce.Stream(ctx, g.gate, name, args, func(ctx context.Context, judged json.RawMessage) (func() (T, error), func(), error) {
			out, err := next(ctx, with(*in, judged))
			if err != nil {
				return nil, nil, err
			}
			return (*result(out)).Recv, (*result(out)).Close, nil
		}, k.parts)
		out := new(Out)
		if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
			*result(out), err = schema.StreamReaderFromArray([]T{k.of(refusal.Error())}), interrupt(ctx, refusal, args)
		} else if err == nil {
			*result(out) = pipe(pieces)
		}
		return out, err
	}
}

// Held is both the information and the state of a held call's interrupt. Resume
// the run once the request with this ID has been answered.
type Held struct{ ID, Arguments string }

// Eino stores an interrupt's state in a checkpoint only under a registered name.
func init() { schema.RegisterName[Held]("stilegate_held") }

// interrupt stops the run at a held call. Any other refusal is a result for the model.
func interrupt(ctx context.Context, refusal *enforce.Refusal, args string) error {
	if !refusal.Held() {
		return nil
	}
	call := Held{ID: refusal.ID, Arguments: args}
	return tool.StatefulInterrupt(ctx, call, call)
}

// call returns what to judge. Eino gives middleware the alias that the model
// used, and rewrites arguments again on resuming, which would make another call.
func (g glue) call(ctx context.Context, in *compose.ToolInput) (name, args string) {
	name, args = in.Name, in.Arguments
	for own, aliases := range g.aliases {
		if slices.Contains(aliases.NameAliases, in.Name) {
			name = own
		}
	}
	if _, resumed, state := tool.GetInterruptState[Held](ctx); resumed {
		args = state.Arguments
	}
	return name, args
}

func with(in compose.ToolInput, judged json.RawMessage) *compose.ToolInput {
	in.Arguments = string(judged)
	return &in
}

func pipe[T any](pieces func(yield func(T, error) bool)) *schema.StreamReader[T] {
	r, w := schema.Pipe[T](0)
	go func() {
		defer w.Close()
		pieces(func(piece T, err error) bool { return !w.Send(piece, err) })
	}()
	return r
}

// A kind of result can be read by the gate, and made from a refusal's text.
type kind[T any] struct {
	parts func(T) enforce.Parts
	of    func(text string) T
}

var plain = kind[string]{
	parts: func(text string) enforce.Parts { return enforce.Parts{Texts: []string{text}} },
	of:    func(text string) string { return text },
}

var enhanced = kind[*schema.ToolResult]{
	parts: func(result *schema.ToolResult) (p enforce.Parts) {
		if result == nil {
			return p
		}
		for _, part := range result.Parts {
			if part.Type == schema.ToolPartTypeText {
				p.Texts = append(p.Texts, part.Text)
			} else {
				p.Rest = append(p.Rest, part)
			}
		}
		return p
	},
	of: func(text string) *schema.ToolResult {
		return &schema.ToolResult{Parts: []schema.ToolOutputPart{{Type: schema.ToolPartTypeText, Text: text}}}
	},
}
