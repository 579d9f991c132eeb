// Anthropic is a plain tool loop on Anthropic's SDK, behind the gate.
package main

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/examples/internal/desk"
)

func main() { desk.Main(agent) }

func agent(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
	ctx = enforce.WaitForApproval(ctx)
	client := anthropic.NewClient(option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)}),
		option.WithBaseURL(modelURL), option.WithAPIKey("unused"))
	params := anthropic.MessageNewParams{
		Model: "scripted", MaxTokens: 1024,
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(desk.Prompt))},
		Tools: []anthropic.ToolUnionParam{anthropic.ToolUnionParamOfTool(anthropic.ToolInputSchemaParam{
			Properties: map[string]any{"order_id": map[string]any{"type": "string"}, "amount": map[string]any{"type": "number"}},
			Required:   []string{"order_id", "amount"},
		}, "refund")},
	}
	for {
		message, err := client.Messages.New(ctx, params)
		if err != nil {
			return "", err
		}
		var answer string
		var results []anthropic.ContentBlockParamUnion
		for _, block := range message.Content {
			if answer += block.Text; block.Type != "tool_use" {
				continue
			}
			result, err := gate.Do(ctx, block.Name, block.Input, desk.Tool(block.Name))
			if err != nil { // a refusal's text is written for the model
				result = []byte(err.Error())
			}
			results = append(results, anthropic.NewToolResultBlock(block.ID, string(result), err != nil))
		}
		if len(results) == 0 {
			return answer, nil
		}
		params.Messages = append(params.Messages, message.ToParam(), anthropic.NewUserMessage(results...))
	}
}
