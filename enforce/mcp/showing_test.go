package mcp_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

const readIsASource = `
sources: [{label: vault, when: tool == "read"}]
inside: {tools: [read, wait, elicitation/create]}
`

var leak = fmt.Sprintf(`{"text": %q}`, secret)

//nolint:staticcheck // servers still log
func TestProgressAndLogsAreLabelledBeforeTheAgentHasThem(t *testing.T) {
	for name, say := range map[string]func(context.Context, *sdk.CallToolRequest) error{
		"progress": func(ctx context.Context, req *sdk.CallToolRequest) error {
			return req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1, Message: secret})
		},
		"log": func(ctx context.Context, req *sdk.CallToolRequest) error {
			return req.Session.Log(ctx, &sdk.LoggingMessageParams{Level: "info", Data: map[string]any{"read": secret}})
		},
	} {
		for _, way := range []string{"gateway", "middleware"} {
			t.Run(name+" through the "+way, func(t *testing.T) {
				r, s, heard, waiting, done := newRig(t, readIsASource), newShop(earlier), make(chan bool, 1), make(chan bool), make(chan bool)
				finish := sync.OnceFunc(func() { close(done) })
				defer finish()
				s.tool("wait", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult {
					close(waiting)
					<-done
					return text("")
				})
				s.tool("read", func(ctx context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
					assert.NoError(t, say(ctx, req))
					<-done
					return text("")
				})
				options := &sdk.ClientOptions{
					ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { heard <- true },
					LoggingMessageHandler:       func(context.Context, *sdk.LoggingMessageRequest) { heard <- true },
				}
				var a agent
				if way == "gateway" {
					a = r.front(s.overHTTP(t, "shop")).connect(earlier, options)
				} else {
					mcp.Protect(s.Server, r.gate, nil)
					a = s.connect(r.ctx, t, options)
				}
				require.NoError(t, a.SetLoggingLevel(t.Context(), &sdk.SetLoggingLevelParams{Level: "info"}))
				older := a.begin(&sdk.CallToolParams{Name: "wait"}) // which is no source
				<-waiting
				read := a.begin(&sdk.CallToolParams{Name: "read", Meta: sdk.Meta{"progressToken": 1}})
				<-heard
				assert.Contains(t, a.fails("echo", leak), "guard:leak")
				finish()
				require.NoError(t, (<-older).err)
				require.NoError(t, (<-read).err)
			})
		}
	}
}

func TestAHandlersOwnQuestionIsLabelledAndItsAnswerJudged(t *testing.T) {
	r, s, word := newRig(t, readIsASource+`rules: [{id: polite, when: tool == "elicitation/create" && args.answer.content.word == "rude", verdict: deny}]`), newShop(earlier), "yes"
	s.tool("read", func(ctx context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		answer, err := req.Session.Elicit(ctx, &sdk.ElicitParams{Message: secret})
		if err != nil {
			return text(err.Error())
		}
		return text(fmt.Sprint("heard ", answer.Content["word"]))
	})
	mcp.Protect(s.Server, r.gate, nil)
	a := s.connect(r.ctx, t, saying(&word))
	assert.Equal(t, "heard yes", a.runs("read", `{}`))
	assert.Contains(t, a.fails("echo", leak), "guard:leak")
	word = "rude"
	assert.Contains(t, a.runs("read", `{}`), "polite")
}
