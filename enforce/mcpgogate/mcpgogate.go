// Package mcpgogate puts the gate in front of the tools of a server that is
// written with mark3labs/mcp-go. It is a module of its own, so that the gate
// does not depend on mcp-go.
package mcpgogate

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/stilegate/stilegate/enforce"
)

// Middleware puts the gate in front of a server's tools. Add it after any other
// middleware, so that nothing changes a call once it is judged. mcp-go runs no
// middleware for AddTaskTool: use AddTool with mcp.WithTaskSupport.
func Middleware(gate *enforce.Gate) server.ToolHandlerMiddleware {
	return func(next server.ToolHandlerFunc) server.ToolHandlerFunc {
		return func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result, err := enforce.DoParts(ctx, gate, req.Params.Name, req.GetRawArguments(),
				func(ctx context.Context, judged json.RawMessage) (*mcp.CallToolResult, error) {
					req.Params.RawArguments, req.Params.Arguments = judged, nil // handlers read either
					if err := json.Unmarshal(judged, &req.Params.Arguments); err != nil {
						return nil, enforce.NoEffect(err)
					}
					return next(ctx, req)
				}, parts)
			if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
				return mcp.NewToolResultError(refusal.Error()), nil
			}
			return result, err
		}
	}
}

func parts(result *mcp.CallToolResult) (p enforce.Parts) {
	if result == nil {
		return p
	}
	p.Structured, p.Failed = result.StructuredContent, result.IsError
	if len(result.RawStructuredContent) > 0 {
		p.Structured = result.RawStructuredContent
	}
	for _, content := range result.Content {
		switch content := content.(type) {
		case mcp.TextContent:
			p.Texts = append(p.Texts, content.Text)
		case *mcp.TextContent:
			p.Texts = append(p.Texts, content.Text)
		default:
			p.Rest = append(p.Rest, content)
		}
	}
	return p
}
