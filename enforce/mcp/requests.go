package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
)

// codeRefused is the JSON-RPC error code of a refusal, where no tool error can carry it.
const codeRefused = -31403

// passTool answers a refusal with a tool error, which the model gets to read.
func (c *checkpoint) passTool(ctx context.Context, req *sdk.CallToolRequest, e errand) (*sdk.CallToolResult, error) {
	t, err := c.pass(ctx, req, reply{req.Params.InputResponses, req.Params.RequestState}, e)
	if result, ok := t.result.(*sdk.CallToolResult); ok && err == nil {
		return result, nil
	}
	result := &sdk.CallToolResult{InputRequests: t.questions, RequestState: t.ticket}
	if _, ours := errors.AsType[refused](err); ours {
		result.SetError(err)
	} else if err != nil {
		return nil, onWire(err)
	}
	return result, nil
}

func onWire(err error) error {
	if _, ours := errors.AsType[refused](err); ours {
		return &jsonrpc.Error{Code: codeRefused, Message: err.Error()}
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return answer
	}
	return err
}

// A sender does a request with the judged arguments.
type sender[Args any] func(f *flight, judged Args, r reply) (sdk.Result, error)

// typed returns an errand whose arguments the gateway itself lays out. A
// condition may change them as far as they stay of this type and pass check.
func typed[Args any](tool, server string, args Args, check func(Args) error, send sender[Args]) errand {
	return errand{
		tool: tool, server: server, args: args,
		check: func(values map[string]any) error {
			text, err := json.Marshal(values)
			if err != nil {
				return err
			}
			var judged Args
			decoder := json.NewDecoder(bytes.NewReader(text))
			if decoder.DisallowUnknownFields(); decoder.Decode(&judged) != nil || values["server"] != server {
				return errCondition
			}
			return check(judged)
		},
		send: func(f *flight, text json.RawMessage, r reply) (sdk.Result, error) {
			var args Args
			if err := json.Unmarshal(text, &args); err != nil {
				return nil, err
			}
			return send(f, args, r)
		},
	}
}

var errCondition = errors.New("a rule sets an argument that cannot be changed")

type resourceArgs struct {
	Server string `json:"server"`
	URI    string `json:"uri"`
	Path   string `json:"path"`
}

func resourceErrand(tool, server, uri string, send sender[resourceArgs]) errand {
	args := resourceArgs{Server: server, URI: uri}
	parsed, err := url.Parse(uri)
	if err == nil {
		if args.Path = parsed.Path; parsed.Opaque != "" {
			args.Path, err = url.PathUnescape(parsed.Opaque)
		}
	}
	args.Path = slashes.ReplaceAllString(args.Path, "/")
	e := typed(tool, server, args, func(judged resourceArgs) error {
		switch {
		case err != nil:
			return errors.New("the URI cannot be parsed")
		case judged != args:
			return errCondition
		case slices.ContainsFunc(strings.FieldsFunc(parsed.Host+"/"+args.Path, isSeparator), func(name string) bool { return name == "." || name == ".." }):
			return errors.New("the URI has . or .. in its path, so rules cannot tell what it names")
		}
		return nil
	}, send)
	if err == nil && parsed.Scheme == "file" {
		e.paths = locale{}.paths
	}
	return e
}

var slashes = regexp.MustCompile(`//+`)

func isSeparator(c rune) bool { return c == '/' || c == '\\' }

func (c *checkpoint) passResource(ctx context.Context, req *sdk.ReadResourceRequest, server string, send sender[resourceArgs]) (*sdk.ReadResourceResult, error) {
	p := req.Params
	t, err := c.pass(ctx, req, reply{p.InputResponses, p.RequestState}, resourceErrand(toolReadResource, server, p.URI, send))
	if err != nil {
		return nil, onWire(err)
	}
	result, ok := t.result.(*sdk.ReadResourceResult)
	if !ok {
		result = &sdk.ReadResourceResult{InputRequests: t.questions, RequestState: t.ticket}
	}
	result.Cacheable = private
	return result, nil
}

type promptArgs struct {
	Server    string            `json:"server"`
	Name      string            `json:"name"`
	Arguments map[string]string `json:"arguments"`
}

func (c *checkpoint) passPrompt(ctx context.Context, req *sdk.GetPromptRequest, server string, withheld *enforce.Refusal, send sender[promptArgs]) (*sdk.GetPromptResult, error) {
	p := req.Params
	args := promptArgs{server, p.Name, p.Arguments}
	if args.Arguments == nil {
		args.Arguments = map[string]string{}
	}
	t, err := c.pass(ctx, req, reply{p.InputResponses, p.RequestState}, typed(toolGetPrompt, server, args, func(judged promptArgs) error {
		if withheld != nil {
			return withheld
		} else if judged.Name != p.Name {
			return errCondition
		}
		return nil
	}, send))
	if err != nil {
		return nil, onWire(err)
	}
	if result, ok := t.result.(*sdk.GetPromptResult); ok {
		return result, nil
	}
	return &sdk.GetPromptResult{InputRequests: t.questions, RequestState: t.ticket}, nil
}

type completeArgs struct {
	Server   string                     `json:"server"`
	Ref      *sdk.CompleteReference     `json:"ref"`
	Argument sdk.CompleteParamsArgument `json:"argument"`
	Context  *sdk.CompleteContext       `json:"context,omitempty"`
}

func (c *checkpoint) passComplete(ctx context.Context, req *sdk.CompleteRequest, server string, send sender[completeArgs]) (*sdk.CompleteResult, error) {
	p := req.Params
	t, err := c.pass(ctx, req, reply{}, typed(toolComplete, server, completeArgs{server, p.Ref, p.Argument, p.Context}, func(judged completeArgs) error {
		if judged.Ref == nil || p.Ref == nil || *judged.Ref != *p.Ref {
			return errCondition
		}
		return nil
	}, send))
	result, _ := t.result.(*sdk.CompleteResult)
	return result, onWire(err)
}
