package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
)

// npm returns a program that .ci/mcp/install has installed.
func npm(t *testing.T, name string, args ...string) mcp.Server {
	dir, err := filepath.Abs("../../bin/mcp")
	require.NoError(t, err)
	if _, err := os.Stat(filepath.Join(dir, "installed")); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "run .ci/mcp/install")
		t.Skip("run .ci/mcp/install")
	}
	return mcp.Server{Name: name, Command: dir + "/node/bin/node", Args: append([]string{dir + "/node_modules/.bin/" + name}, args...)}
}

func TestOneTaskOverMCPAndHTTPAndACommand(t *testing.T) {
	t.Parallel()
	files := npm(t, "mcp-server-filesystem")
	var received atomic.Int64
	outside := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { received.Add(1) }))
	r := newRig(t, fmt.Sprintf(`
roles:
  clerk: {tools: [read_text_file], read: [data/**], hosts: [%q], commands: [echo]}
tools:
  read_text_file: {reads: args.path}
sources: [{label: vault, when: tool == "read_text_file"}]
inside: {tools: [read_text_file]}
budgets: [{id: steps, cap: 3, per: task}]
`, strings.TrimPrefix(outside, "http://")))
	require.NoError(t, os.Mkdir(r.dir+"/data", 0o700))
	require.NoError(t, os.WriteFile(r.dir+"/data/vault.txt", []byte(secret), 0o600))
	require.NoError(t, os.WriteFile(r.dir+"/other.txt", nil, 0o600))
	files.Args = append(files.Args, r.dir)
	a := r.front(files).connect(current, nil)
	read := func(name string) string { return fmt.Sprintf(`{"path": %q}`, filepath.Join(r.dir, name)) }
	send := func(body string) error {
		req, err := http.NewRequestWithContext(r.ctx, http.MethodPost, outside, strings.NewReader(body))
		require.NoError(t, err)
		resp, err := (&http.Client{Transport: r.gate.Transport(nil)}).Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	ruleOf := func(err error) string {
		refusal, ok := errors.AsType[*enforce.Refusal](err)
		require.True(t, ok, "%v", err)
		return refusal.Rule
	}

	assert.Equal(t, []string{"read_text_file"}, a.tools())
	require.NoError(t, send("starting"))
	assert.Contains(t, a.fails("read_text_file", read("other.txt")), "guard:scope")
	data := a.runs("read_text_file", read("data/vault.txt"))
	assert.Equal(t, secret, data)
	assert.Equal(t, "guard:leak", ruleOf(send("Found this: "+data)))
	assert.EqualValues(t, 1, received.Load())
	out, err := r.gate.Command(r.ctx, "echo", "done").Output()
	require.NoError(t, err)
	assert.Equal(t, "done\n", string(out))

	// One request, one tool call and one command have spent the budget, for all three.
	assert.Contains(t, a.fails("read_text_file", read("data/vault.txt")), "budget:steps")
	assert.Equal(t, "budget:steps", ruleOf(r.gate.Command(r.ctx, "echo", "again").Run()))
	require.NoError(t, r.session.Release(r.ctx, "vault", "so that only the budget objects"))
	assert.Equal(t, "budget:steps", ruleOf(send("again")))
}

//nolint:staticcheck // the server samples
func TestTheEverythingServer(t *testing.T) {
	t.Parallel()
	r := newRig(t, "").front(npm(t, "mcp-server-everything"), npm(t, "mcp-server-filesystem", t.TempDir()))
	const prefix = "mcp-server-everything__"
	for _, revision := range []string{current, earlier, "2025-06-18", "2025-03-26", "2024-11-05"} {
		steps := make(chan float64, 2)
		a := r.connect(revision, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, p *sdk.ProgressNotificationClientRequest) { steps <- p.Params.Progress },
			CreateMessageHandler: func(context.Context, *sdk.CreateMessageRequest) (*sdk.CreateMessageResult, error) {
				return &sdk.CreateMessageResult{Role: "assistant", Model: "m", Content: &sdk.TextContent{Text: "sampled " + revision}}, nil
			},
		})
		assert.Subset(t, a.tools(), []string{prefix + "echo", prefix + "get-sum", "mcp-server-filesystem__edit_file"})
		assert.Equal(t, "Echo: "+revision, a.runs(prefix+"echo", `{"message": "`+revision+`"}`))
		assert.Contains(t, a.fails(prefix+"get-sum", `{"a": "1", "b": 2}`), "guard:args")
		assert.Contains(t, a.runs(prefix+"trigger-sampling-request", `{"prompt": "hi"}`), "sampled "+revision)

		image, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: prefix + "get-tiny-image"})
		require.NoError(t, err)
		assert.Equal(t, "\x89PNG", string(image.Content[1].(*sdk.ImageContent).Data[:4]))
		_, err = a.CallTool(t.Context(), &sdk.CallToolParams{
			Meta: sdk.Meta{"progressToken": 7}, Name: prefix + "trigger-long-running-operation", Arguments: json.RawMessage(`{"duration": 0.02, "steps": 2}`),
		})
		require.NoError(t, err)
		assert.Equal(t, []float64{1, 2}, []float64{<-steps, <-steps})

		resources, err := a.ListResources(t.Context(), nil)
		require.NoError(t, err)
		for _, uri := range []string{resources.Resources[0].URI, "demo://resource/dynamic/text/3"} {
			read, err := a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})
			require.NoError(t, err)
			assert.NotEmpty(t, read.Contents[0].Text)
		}
		prompt, err := a.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: prefix + "args-prompt", Arguments: map[string]string{"city": "Oslo"}})
		require.NoError(t, err)
		assert.Contains(t, prompt.Messages[0].Content.(*sdk.TextContent).Text, "Oslo")
		completion, err := a.Complete(t.Context(), &sdk.CompleteParams{
			Ref: &sdk.CompleteReference{Type: "ref/prompt", Name: prefix + "completable-prompt"}, Argument: sdk.CompleteParamsArgument{Name: "department", Value: "E"},
		})
		require.NoError(t, err)
		assert.Equal(t, []string{"Engineering"}, completion.Completion.Values)
	}
}
