package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/verdict"
)

func TestProgressPassesThrough(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		steps, upstream := make(chan string, 3), process(server)
		if client == server {
			upstream = newShop(server).overHTTP(t, "shop")
		}
		a := newRig(t, "").front(upstream).connect(client, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, p *sdk.ProgressNotificationClientRequest) {
				steps <- fmt.Sprint(p.Params.ProgressToken, p.Params.Progress)
			},
		})
		_, err := a.CallTool(t.Context(), &sdk.CallToolParams{Meta: sdk.Meta{"progressToken": "mine"}, Name: "count"})
		require.NoError(t, err)
		assert.Equal(t, []string{"mine1", "mine2", "mine3"}, []string{<-steps, <-steps, <-steps})
	})
}

func TestCancellingAndFreezingReachTheServer(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		s, started, stopped := newShop(server), make(chan bool), make(chan bool)
		s.tool("sleep", func(ctx context.Context, _ *sdk.CallToolRequest) *sdk.CallToolResult {
			started <- true
			<-ctx.Done()
			stopped <- true
			return text("woken")
		})
		r := newRig(t, "").front(s.overHTTP(t, "shop"))
		a := connect(t, &sdk.StreamableClientTransport{Endpoint: r.url()}, client, nil)
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-started; cancel() }()
		_, err := a.CallTool(ctx, &sdk.CallToolParams{Name: "sleep"})
		require.ErrorIs(t, err, context.Canceled)
		<-stopped

		frozen := make(chan error, 1)
		go func() {
			<-started
			frozen <- r.gate.Freeze(r.ctx, verdict.Frozen{Extent: verdict.PerAgent, Name: "first"})
		}()
		assert.Contains(t, a.fails("sleep", `{}`), "frozen")
		<-stopped
		require.NoError(t, <-frozen)
	})
}

func TestListChangesAndUpdatesPassThrough(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		s, heard := newShop(server), make(chan string, 1000)
		a := newRig(t, "").front(s.overHTTP(t, "shop")).connect(client, &sdk.ClientOptions{
			ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { heard <- "tools" },
			ResourceUpdatedHandler: func(_ context.Context, r *sdk.ResourceUpdatedNotificationRequest) { heard <- r.Params.URI },
		})
		// Listening starts in the background, so the server repeats itself.
		until := func(want string, act func(i int)) {
			for i, began := 0, time.Now(); ; i++ {
				act(i)
				select {
				case got := <-heard:
					if got == want {
						return
					}
				case <-time.After(100 * time.Millisecond):
					require.Less(t, time.Since(began), patient, want)
				}
			}
		}
		until("tools", func(i int) { s.tool(fmt.Sprint("new", i), nil) })
		require.NoError(t, a.Subscribe(t.Context(), &sdk.SubscribeParams{URI: "file:///vault/code"}))
		until("file:///vault/code", func(int) {
			require.NoError(t, s.ResourceUpdated(t.Context(), &sdk.ResourceUpdatedNotificationParams{URI: "file:///vault/code"}))
		})
	})
}

func saying(word *string) *sdk.ClientOptions {
	return &sdk.ClientOptions{ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
		return &sdk.ElicitResult{Action: "accept", Content: map[string]any{"word": *word}}, nil
	}}
}

func TestAnswersAreJudgedAndTheCallCountsOnce(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		word := "yes"
		a := newRig(t, `
rules: [{id: polite, when: tool == "elicitation/create" && args.answer.content.word == "rude", verdict: deny}]
budgets: [{id: twice, when: tool == "confirm", cap: 2, per: session}]
`).front(process(server)).connect(client, saying(&word))
		assert.Equal(t, "heard yes", a.runs("confirm", `{}`))
		word = "rude"
		assert.Contains(t, a.fails("confirm", `{}`), "polite")
		assert.Contains(t, a.fails("confirm", `{}`), "budget:twice")
	})
}

func TestARequestStateIsGoodOnceForItsSession(t *testing.T) {
	r := newRig(t, `
sources: [{label: vault, when: tool == "confirm"}]
inside: {tools: [confirm, elicitation/create]}`).front(process(current))
	options := saying(nil)
	options.MultiRoundTrip = &sdk.MultiRoundTripOptions{Disabled: true}
	second, _ := r.start("second")
	a, other := r.connect(current, options), r.connectAs(second, current, options)
	asked, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "confirm"})
	require.NoError(t, err)
	assert.NotEqual(t, "asked", asked.RequestState)
	assert.Equal(t, []string{"vault"}, r.session.Labels(), "the question is labelled before the agent sees it")

	retry := &sdk.CallToolParams{Name: "confirm", RequestState: asked.RequestState, InputResponses: sdk.InputResponseMap{
		"sure": &sdk.ElicitResult{Action: "accept", Content: map[string]any{"word": "yes"}},
	}}
	_, err = other.CallTool(t.Context(), retry)
	assert.ErrorContains(t, err, "requestState")
	result, err := a.CallTool(t.Context(), retry)
	require.NoError(t, err)
	assert.Equal(t, "heard yes", textOf(result))
	_, err = a.CallTool(t.Context(), retry)
	assert.ErrorContains(t, err, "requestState")
}

func TestAQuestionThatNamesNoCallReachesNobodyOnASharedServer(t *testing.T) {
	word := "yes"
	r := newRig(t, "").front(process(earlier))
	second, _ := r.start("second")
	r.connectAs(second, current, nil).runs("echo", `{}`)
	_, err := r.connect(current, saying(&word)).CallTool(t.Context(), &sdk.CallToolParams{Name: "confirm"})
	assert.ErrorContains(t, err, "cannot tell which agent")
}

func TestTheClientsMetaStaysBehind(t *testing.T) {
	s := newShop(current)
	s.tool("meta", func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		return text(fmt.Sprint(req.Params.Meta))
	})
	a := newRig(t, "").front(s.overHTTP(t, "shop")).connect(current, nil)
	result, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "meta", Meta: sdk.Meta{"note": secret, "progressToken": secret}})
	require.NoError(t, err)
	assert.Contains(t, textOf(result), "progressToken")
	assert.NotContains(t, textOf(result), secret)
}

// post sends one message of an earlier revision.
func post(ctx context.Context, url, user, session, message string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"?user="+user, strings.NewReader(message))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"*/*"}, "Mcp-Session-Id": {session}}
	return http.DefaultClient.Do(req)
}

const refundCall = `{"jsonrpc": "2.0", "id": "x", "method": "tools/call", "params": {"name": "refund", "arguments": {"amount": 5}}}`

func TestHTTPCallersAreKeptApart(t *testing.T) {
	s := newShop(current)
	r := newRig(t, "budgets: [{id: once, when: tool == 'echo', cap: 1, per: agent}]").front(s.overHTTP(t, "shop"))
	second, _ := r.start("second")
	url := listen(t, r.gateway.Handler(func(req *http.Request) (context.Context, error) {
		if ctx, known := map[string]context.Context{"first": r.ctx, "second": second, "none": t.Context()}[req.URL.Query().Get("user")]; known {
			return ctx, nil
		}
		return nil, errors.New("unknown")
	}))
	a := connect(t, &sdk.StreamableClientTransport{Endpoint: url + "?user=first"}, earlier, nil)
	a.runs("echo", `{}`)
	a.fails("echo", `{}`)
	connect(t, &sdk.StreamableClientTransport{Endpoint: url + "?user=second"}, current, nil).runs("echo", `{}`)

	for user, status := range map[string]int{"second": http.StatusForbidden, "none": http.StatusUnauthorized, "": http.StatusUnauthorized} {
		resp, err := post(t.Context(), url, user, a.ID(), refundCall)
		require.NoError(t, err)
		assert.Equal(t, status, resp.StatusCode, user)
		require.NoError(t, resp.Body.Close())
	}
	assert.Zero(t, s.refunds.Load())
}

func TestHeadersGoToTheirServerAlone(t *testing.T) {
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	r := newRig(t, "")
	_, err := mcp.Open(r.ctx, r.gate, mcp.Config{Servers: []mcp.Server{{
		Headers: map[string]string{"X-Key": "k"},
		URL: listen(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			assert.Equal(t, "k", req.Header.Get("X-Key"))
			http.Redirect(w, req, elsewhere, http.StatusTemporaryRedirect)
		})),
	}}})
	assert.ErrorContains(t, err, "redirect")
}

func TestTheOlderHTTPTransport(t *testing.T) {
	s := newShop(earlier)
	url := listen(t, sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return s.Server }, nil))
	assert.Equal(t, "refunded 1", newRig(t, "").front(mcp.Server{URL: url, SSE: true}).connect(current, nil).runs("refund", `{"amount": 1}`))
}

func TestAProgramMayHaveWrappedTheDefaultTransport(t *testing.T) {
	usual := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = usual })
	http.DefaultTransport = struct{ http.RoundTripper }{usual}
	assert.Equal(t, "refunded 1", newRig(t, "").front(newShop(current).overHTTP(t, "shop")).connect(current, nil).runs("refund", `{"amount": 1}`))
}
