// Mcpgo is an mcp-go server behind the gate, and an agent that uses it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcpgogate"
	"github.com/stilegate/stilegate/examples/internal/desk"
)

func main() { desk.Main(agent) }

func newServer(gate *enforce.Gate) *server.MCPServer {
	s := server.NewMCPServer("support-desk", "1.0.0", server.WithToolHandlerMiddleware(mcpgogate.Middleware(gate)))
	s.AddTool(mcp.NewTool("refund", mcp.WithString("order_id", mcp.Required()), mcp.WithNumber("amount", mcp.Required())),
		mcp.NewTypedToolHandler(func(ctx context.Context, _ mcp.CallToolRequest, order desk.Order) (*mcp.CallToolResult, error) {
			result, err := desk.Refund(ctx, order)
			return mcp.NewToolResultText(result), err
		}))
	return s
}

// agent has the server in its own process, so its session reaches the server in
// ctx. On stdio or HTTP, the server's context function supplies the session.
func agent(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
	tools, err := client.NewInProcessClient(newServer(gate))
	if err != nil {
		return "", err
	}
	defer tools.Close()
	return converse(enforce.WaitForApproval(ctx), tools, openai.NewClient(
		option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)}), option.WithBaseURL(modelURL), option.WithAPIKey("unused")))
}

// converse is any MCP host. It knows nothing of the gate.
func converse(ctx context.Context, tools *client.Client, model openai.Client) (string, error) {
	offered, err := connect(ctx, tools)
	if err != nil {
		return "", err
	}
	messages := []openai.ChatCompletionMessageParamUnion{openai.UserMessage(desk.Prompt)}
	for {
		reply, err := model.Chat.Completions.New(ctx, openai.ChatCompletionNewParams{Model: "scripted", Messages: messages, Tools: offered})
		switch {
		case err != nil:
			return "", err
		case len(reply.Choices) == 0:
			return "", errors.New("the model gave no answer")
		case len(reply.Choices[0].Message.ToolCalls) == 0:
			return reply.Choices[0].Message.Content, nil
		}
		messages = append(messages, reply.Choices[0].Message.ToParam())
		for _, call := range reply.Choices[0].Message.ToolCalls {
			result, err := tools.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
				Name: call.Function.Name, Arguments: json.RawMessage(call.Function.Arguments)}})
			if err != nil {
				return "", err
			}
			messages = append(messages, openai.ToolMessage(textOf(result), call.ID))
		}
	}
}

func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		texts = append(texts, mcp.GetTextFromContent(content))
	}
	return strings.Join(texts, "\n")
}

// connect returns the server's tools as the model is to see them.
func connect(ctx context.Context, tools *client.Client) (offered []openai.ChatCompletionToolUnionParam, _ error) {
	if err := tools.Start(ctx); err != nil {
		return nil, err
	}
	if _, err := tools.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		return nil, err
	}
	list, err := tools.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, err
	}
	for _, tool := range list.Tools {
		offered = append(offered, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: tool.Name,
			Parameters: openai.FunctionParameters{"type": "object", "properties": tool.InputSchema.Properties, "required": tool.InputSchema.Required}}))
	}
	return offered, nil
}
