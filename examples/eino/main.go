// Eino is an Eino agent behind the gate.
package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/einogate"
	"github.com/stilegate/stilegate/examples/internal/desk"
)

func main() { desk.Main(agent) }

func agent(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
	chat, err := newModel(ctx, gate, modelURL)
	if err != nil {
		return "", err
	}
	refund, err := utils.InferTool("refund", "Refunds an order.", desk.Refund)
	if err != nil {
		return "", err
	}
	return run(ctx, gate, chat, []tool.BaseTool{refund}, true)
}

func newModel(ctx context.Context, gate *enforce.Gate, url string) (*openai.ChatModel, error) {
	return openai.NewChatModel(ctx, &openai.ChatModelConfig{
		HTTPClient: &http.Client{Transport: gate.Transport(nil)}, BaseURL: url, APIKey: "unused", Model: "scripted"})
}

func run(ctx context.Context, gate *enforce.Gate, chat model.BaseChatModel, tools []tool.BaseTool, streaming bool) (string, error) {
	support, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{Name: "support", Description: "Handles refunds.", Model: chat,
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: einogate.Tools(gate, compose.ToolsNodeConfig{Tools: tools})}})
	if err != nil {
		return "", err
	}
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: support, EnableStreaming: streaming, CheckPointStore: checkpoints{}})

	id := gate.Session(ctx).ID()
	events := runner.Query(ctx, desk.Prompt, adk.WithCheckPointID(id))
	for {
		answer, interrupts, err := read(events)
		if err != nil || len(interrupts) == 0 {
			return answer, err
		}
		// A server would return here, and resume in any process that shares both stores.
		for _, interrupt := range interrupts {
			call, ok := interrupt.Info.(einogate.Held)
			if !ok {
				return "", fmt.Errorf("interrupted: %v", interrupt.Info)
			}
			if _, err := gate.Inbox().Wait(ctx, call.ID); err != nil {
				return "", err
			}
		}
		if events, err = runner.Resume(ctx, id); err != nil {
			return "", err
		}
	}
}

// read returns a run's last message, and what interrupted it.
func read(events *adk.AsyncIterator[*adk.AgentEvent]) (last string, interrupts []*adk.InterruptCtx, _ error) {
	for event, ok := events.Next(); ok; event, ok = events.Next() {
		switch {
		case event.Err != nil:
			return "", nil, event.Err
		case event.Action != nil && event.Action.Interrupted != nil:
			interrupts = event.Action.Interrupted.InterruptContexts
		case event.Output != nil && event.Output.MessageOutput != nil:
			message, err := event.Output.MessageOutput.GetMessage()
			if err != nil {
				return "", nil, err
			}
			last = message.Content
		}
	}
	return last, interrupts, nil
}

// checkpoints stands in for a database.
type checkpoints map[string][]byte

func (c checkpoints) Get(_ context.Context, id string) ([]byte, bool, error) {
	checkpoint, ok := c[id]
	return checkpoint, ok, nil
}

func (c checkpoints) Set(_ context.Context, id string, checkpoint []byte) error {
	c[id] = checkpoint
	return nil
}
