package sdktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
)

// The manual quotes these tests.

// modelThatRefunds returns a session, its gate, and the URL of a model that asks for a refund.
func modelThatRefunds(t *testing.T) (context.Context, *enforce.Gate, string) {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"content": [{"type": "tool_use", "id": "1", "name": "refund", "input": {"amount": 900}}], "usage": {"output_tokens": 1}}`)
	}))
	t.Cleanup(model.Close)
	t.Setenv("ANTHROPIC_BASE_URL", model.URL)
	t.Setenv("ANTHROPIC_API_KEY", "unused")
	pol, err := policy.Compile(fmt.Appendf(nil, "name: desk\ndefault: allow\nroles: {support: {hosts: [%q]}}", model.Listener.Addr()))
	require.NoError(t, err)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: pol, Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	ctx, _, err := gate.Start(t.Context(), enforce.SessionConfig{Agent: "support-1", Role: "support"})
	require.NoError(t, err)
	return ctx, gate, model.URL
}

func ask(ctx context.Context, t *testing.T, client anthropic.Client) anthropic.ContentBlockUnion {
	reply, err := client.Messages.New(ctx, anthropic.MessageNewParams{Model: "scripted", MaxTokens: 10})
	require.NoError(t, err)
	require.Len(t, reply.Content, 1)
	return reply.Content[0]
}

func TestTheHTTPPage(t *testing.T) {
	ctx, gate, url := modelThatRefunds(t)

	client := &http.Client{Transport: gate.Transport(nil)}
	req, _ := http.NewRequestWithContext(ctx, "GET", url, nil) //nolint:usestdlibvars // as on the page
	resp, err := client.Do(req)
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		require.NoError(t, refusal)
	}
	require.NoError(t, err)
	defer resp.Body.Close()

	claude := anthropic.NewClient(option.WithHTTPClient(client))
	assert.Equal(t, "refund", ask(ctx, t, claude).Name)
}

func TestTheFrameworksPage(t *testing.T) {
	ctx, gate, _ := modelThatRefunds(t)
	var results []anthropic.ContentBlockParamUnion
	findTool := func(string) func(context.Context, json.RawMessage) ([]byte, error) {
		return func(context.Context, json.RawMessage) ([]byte, error) { return []byte("paid"), nil }
	}

	ctx = enforce.WaitForApproval(ctx)
	client := anthropic.NewClient(option.WithHTTPClient(&http.Client{Transport: gate.Transport(nil)}))

	block := ask(ctx, t, client)
	result, err := gate.Do(ctx, block.Name, block.Input, findTool(block.Name))
	if err != nil {
		result = []byte(err.Error())
	}
	results = append(results, anthropic.NewToolResultBlock(block.ID, string(result), err != nil))
	assert.Contains(t, results[0].OfToolResult.Content[0].OfText.Text, "refund denied (guard:scope)")
}
