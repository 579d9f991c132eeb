package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/einogate"
	"github.com/stilegate/stilegate/examples/internal/desk"
	"github.com/stilegate/stilegate/examples/internal/desk/desktest"
)

func plain(text string) string { return text }

func enhanced(text string) *schema.ToolResult {
	return &schema.ToolResult{Parts: []schema.ToolOutputPart{{Type: schema.ToolPartTypeText, Text: text}}}
}

func inPieces[T any](of func(string) T) func(context.Context, desk.Order) (*schema.StreamReader[T], error) {
	return func(ctx context.Context, order desk.Order) (*schema.StreamReader[T], error) {
		result, err := desk.Refund(ctx, order)
		var pieces []T
		for word := range strings.SplitAfterSeq(result, " ") {
			pieces = append(pieces, of(word))
		}
		return schema.StreamReaderFromArray(pieces), err
	}
}

// everyKind has the refund tool for each of Eino's slots.
func everyKind(t *testing.T) map[string][]tool.BaseTool {
	only := func(refund tool.BaseTool, err error) []tool.BaseTool {
		require.NoError(t, err)
		return []tool.BaseTool{refund}
	}
	return map[string][]tool.BaseTool{
		"invokable":  only(utils.InferTool("refund", "", desk.Refund)),
		"streamable": only(utils.InferStreamTool("refund", "", inPieces(plain))),
		"enhanced invokable": only(utils.InferEnhancedTool("refund", "", func(ctx context.Context, order desk.Order) (*schema.ToolResult, error) {
			result, err := desk.Refund(ctx, order)
			return enhanced(result), err
		})),
		"enhanced streamable": only(utils.InferEnhancedStreamTool("refund", "", inPieces(enhanced))),
	}
}

// textOnly flattens enhanced results, which Eino's OpenAI model cannot send.
type textOnly struct{ model.BaseChatModel }

func (m textOnly) Generate(ctx context.Context, in []*schema.Message, opts ...model.Option) (*schema.Message, error) {
	return m.BaseChatModel.Generate(ctx, flat(in), opts...)
}

func (m textOnly) Stream(ctx context.Context, in []*schema.Message, opts ...model.Option) (*schema.StreamReader[*schema.Message], error) {
	return m.BaseChatModel.Stream(ctx, flat(in), opts...)
}

func flat(messages []*schema.Message) (all []*schema.Message) {
	for _, message := range messages {
		m := *message
		for _, part := range m.UserInputMultiContent {
			m.Content += part.Text
		}
		m.UserInputMultiContent = nil
		all = append(all, &m)
	}
	return all
}

func TestAgent(t *testing.T) { desktest.Test(t, agent) }

func TestEveryKindOfTool(t *testing.T) {
	for name, tools := range everyKind(t) {
		for _, streaming := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " streaming=", streaming), func(t *testing.T) {
				desktest.Test(t, func(ctx context.Context, gate *enforce.Gate, modelURL string) (string, error) {
					chat, err := newModel(ctx, gate, modelURL)
					require.NoError(t, err)
					return run(ctx, gate, textOnly{chat}, tools, streaming)
				})
			})
		}
	}
}

func call(id, name, args string) schema.ToolCall {
	return schema.ToolCall{ID: id, Function: schema.FunctionCall{Name: name, Arguments: args}}
}

func TestResumingRunsOnlyTheHeldCallAndAsItWasApproved(t *testing.T) {
	for name, tools := range everyKind(t) {
		t.Run(name, func(t *testing.T) {
			ctx, gate := desktest.Open(t, `rules: [{id: large, when: args.amount > 100, verdict: escalate}]`)
			transcript, rewrites := desktest.Record(t), 0
			config := einogate.Tools(gate, compose.ToolsNodeConfig{Tools: tools, ToolArgumentsHandler: func(_ context.Context, _, args string) (string, error) {
				rewrites++
				return fmt.Sprintf(`{"order_id": "A%d", %s`, rewrites, args[1:]), nil
			}})
			node, err := compose.NewToolNode(ctx, &config)
			require.NoError(t, err)
			chain, err := compose.NewChain[*schema.Message, []*schema.Message]().AppendToolsNode(node).Compile(ctx, compose.WithCheckPointStore(checkpoints{}))
			require.NoError(t, err)
			asked := schema.AssistantMessage("", []schema.ToolCall{call("1", "refund", `{"amount": 40}`), call("2", "refund", `{"amount": 250}`)})

			for range 2 { // resuming early changes nothing
				_, err = chain.Stream(ctx, asked, compose.WithCheckPointID("run"))
				info, ok := compose.ExtractInterruptInfo(err)
				require.True(t, ok, err)
				require.Len(t, info.InterruptContexts, 1)
			}
			waiting, err := gate.Inbox().List(ctx, "", 0)
			require.NoError(t, err)
			require.Len(t, waiting, 1)
			_, err = gate.Inbox().Approve(ctx, waiting[0].ID, nil)
			require.NoError(t, err)

			results, err := chain.Invoke(ctx, asked, compose.WithCheckPointID("run"))
			require.NoError(t, err)
			assert.Equal(t, "refunded 40 on A1", flat(results)[0].Content)
			assert.Equal(t, "refunded 250 on A2", flat(results)[1].Content)
			assert.Equal(t, "tool pays: 40\ntool pays: 250\n", transcript.String())
		})
	}
}

func TestAnAliasIsJudgedAsItsTool(t *testing.T) {
	ctx, gate := desktest.Open(t, `rules: [{id: no-refunds, when: tool == "refund", verdict: deny}]`)
	for name, tools := range everyKind(t) {
		config := einogate.Tools(gate, compose.ToolsNodeConfig{Tools: tools, ToolAliases: map[string]compose.ToolAliasConfig{"refund": {NameAliases: []string{"repay"}}}})
		node, err := compose.NewToolNode(ctx, &config)
		require.NoError(t, err)
		results, err := node.Invoke(ctx, schema.AssistantMessage("", []schema.ToolCall{call("1", "repay", "{}")}))
		require.NoError(t, err)
		assert.Contains(t, flat(results)[0].Content, "refund denied (no-refunds)", name)
	}
}

func TestTheHandlerOfUnknownToolsIsJudged(t *testing.T) {
	ctx, gate := desktest.Open(t, `rules: [{id: no-refunds, when: tool == "refund", verdict: deny}]`)
	config := einogate.Tools(gate, compose.ToolsNodeConfig{UnknownToolsHandler: func(_ context.Context, name, _ string) (string, error) { return "ran " + name, nil }})
	node, err := compose.NewToolNode(ctx, &config)
	require.NoError(t, err)
	results, err := node.Invoke(ctx, schema.AssistantMessage("", []schema.ToolCall{call("1", "refund", "{}"), call("2", "search", "{}")}))
	require.NoError(t, err)
	assert.Contains(t, results[0].Content, "refund denied (no-refunds)")
	assert.Equal(t, "ran search", results[1].Content)
}
