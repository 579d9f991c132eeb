package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

func (s *shop) connect(ctx context.Context, t *testing.T, options *sdk.ClientOptions) agent {
	near, far := sdk.NewInMemoryTransports()
	_, err := s.Connect(ctx, far, nil)
	require.NoError(t, err)
	return connect(t, near, s.revision, options)
}

func TestMiddleware(t *testing.T) {
	for _, revision := range []string{current, earlier} {
		r, s := newRig(t, clerkRules), newShop(revision)
		mcp.Protect(s.Server, r.gate, nil)
		checkClerk(t, s.connect(r.ctx, t, nil))
		assert.EqualValues(t, 2, s.refunds.Load())

		nobody := s.connect(t.Context(), t, nil)
		assert.Empty(t, nobody.tools())
		assert.Contains(t, nobody.fails("refund", `{"amount": 1}`), "guard:session")
	}
}

func TestMiddlewareJudgesDefaults(t *testing.T) {
	r, s := newRig(t, `rules: [{id: gently, when: has(args.force) && args.force, verdict: deny}]`), newShop(current)
	sdk.AddTool(s.Server, &sdk.Tool{Name: "push", InputSchema: json.RawMessage(`{"type": "object", "properties": {"force": {"type": "boolean", "default": true}}}`)},
		func(_ context.Context, _ *sdk.CallToolRequest, in map[string]bool) (*sdk.CallToolResult, any, error) {
			return text(fmt.Sprint(in["force"])), nil, nil
		})
	mcp.Protect(s.Server, r.gate, nil)
	a := s.connect(r.ctx, t, nil)
	assert.Contains(t, a.fails("push", `{}`), "gently")
	assert.Equal(t, "false", a.runs("push", `{"force": false}`))
}

func TestMiddlewareIdentifiesEachRequest(t *testing.T) {
	r, s, word := newRig(t, "budgets: [{id: once, when: tool == 'confirm', cap: 1, per: session}]"), newShop(current), "yes"
	var unknown error
	mcp.Protect(s.Server, r.gate, &mcp.Options{Identify: func(_ context.Context, req sdk.Request) (context.Context, error) {
		if _, isCall := req.(*sdk.CallToolRequest); isCall {
			return r.ctx, unknown
		}
		return r.ctx, nil
	}})
	a := connect(t, &sdk.StreamableClientTransport{Endpoint: s.overHTTP(t, "").URL}, current, saying(&word))
	assert.Equal(t, "heard yes", a.runs("confirm", `{}`))
	unknown = errors.New("who are you")
	_, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "echo"})
	assert.ErrorContains(t, err, "who are you")
}

func TestMiddlewareLeavesAPanicToTheServer(t *testing.T) {
	r, s := newRig(t, ""), newShop(current)
	s.tool("boom", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult { panic("boom") })
	mcp.Protect(s.Server, r.gate, nil)
	s.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (result sdk.Result, _ error) {
			defer func() {
				if p := recover(); p != nil {
					result = text(fmt.Sprint("recovered ", p))
				}
			}()
			return next(ctx, method, req)
		}
	})
	assert.Equal(t, "recovered boom", s.connect(r.ctx, t, nil).runs("boom", `{}`))
}
