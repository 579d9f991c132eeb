// Openai is a plain tool loop on OpenAI's SDK, behind the gate.
package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/examples/internal/desk"
)

func main() { desk.Main(agent) }

func agent(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
	ctx = enforce.WaitForApproval(ctx)
	client := openai.NewClient(option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)}),
		option.WithBaseURL(modelURL), option.WithAPIKey("unused"))
	params := openai.ChatCompletionNewParams{
		Model:    "scripted",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(desk.Prompt)},
		Tools: []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "refund",
			Parameters: openai.FunctionParameters{
				"type":       "object",
				"properties": map[string]any{"order_id": map[string]any{"type": "string"}, "amount": map[string]any{"type": "number"}},
				"required":   []string{"order_id", "amount"},
			},
		})},
	}
	for {
		completion, err := client.Chat.Completions.New(ctx, params)
		if err != nil {
			return "", err
		}
		if len(completion.Choices) == 0 {
			return "", errors.New("the model gave no answer")
		}
		message := completion.Choices[0].Message
		if len(message.ToolCalls) == 0 {
			return message.Content, nil
		}
		params.Messages = append(params.Messages, message.ToParam())
		for _, call := range message.ToolCalls {
			result, err := gate.Do(ctx, call.Function.Name, call.Function.Arguments, desk.Tool(call.Function.Name))
			if err != nil { // a refusal's text is written for the model
				result = []byte(err.Error())
			}
			params.Messages = append(params.Messages, openai.ToolMessage(string(result), call.ID))
		}
	}
}
