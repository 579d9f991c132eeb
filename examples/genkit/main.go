// Genkit is a Genkit agent behind the gate. Copy gate.go.
package main

import (
	"context"
	"net/http"

	"github.com/firebase/genkit/go/ai"
	"github.com/firebase/genkit/go/genkit"
	"github.com/firebase/genkit/go/plugins/compat_oai"
	"github.com/openai/openai-go/option"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/examples/internal/desk"
)

func main() { desk.Main(agent) }

func agent(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
	provider := &compat_oai.OpenAICompatible{Provider: "local", BaseURL: modelURL, APIKey: "unused",
		Opts: []option.RequestOption{option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)})}}
	g := genkit.Init(ctx, genkit.WithPlugins(provider))
	model := ai.WithModelName("local/scripted")
	tools := ai.WithTools(defineTool(g, gate, "refund", "Refunds an order.", desk.Refund))

	response, err := genkit.Generate(ctx, g, model, tools, ai.WithPrompt(desk.Prompt))
	for err == nil && response.FinishReason == ai.FinishReasonInterrupted {
		// A server would store the history and return. Wait for every held call:
		// if one interrupts again, Genkit forgets the results of the others.
		var restarts []*ai.Part
		for _, part := range response.Interrupts() {
			call, _ := ai.InterruptAs[held](part)
			if _, err := gate.Inbox().Wait(ctx, call.ID); err != nil {
				return "", err
			}
			restarts = append(restarts, genkit.LookupTool(g, part.ToolRequest.Name).Restart(part, nil))
		}
		response, err = genkit.Generate(ctx, g, model, tools, ai.WithMessages(response.History()...), ai.WithToolRestarts(restarts...))
	}
	if err != nil {
		return "", err
	}
	return response.Text(), nil
}
