package mcp_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

const holdRefunds = "tools: {refund: {irreversible: true}}\n"

func TestAHeldCallWaitsForItsApproval(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		s, notes := newShop(server), make(chan string, 1)
		r := newRig(t, holdRefunds).front(s.overHTTP(t, "shop"))
		a := r.connect(client, &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, p *sdk.ProgressNotificationClientRequest) {
			notes <- p.Params.Message
		}})
		assert.Contains(t, a.fails("refund", `{"amount": "x"}`), "guard:args", "nobody is asked about a call that cannot run")
		ended := a.begin(&sdk.CallToolParams{Meta: sdk.Meta{"progressToken": 1}, Name: "refund", Arguments: refund{Amount: 5}})
		assert.Contains(t, <-notes, r.held().ID)
		assert.Zero(t, s.refunds.Load())
		r.approve()
		got := <-ended
		require.NoError(t, got.err)
		assert.Equal(t, "refunded 5", textOf(got.CallToolResult))
		assert.EqualValues(t, 1, s.refunds.Load())
	})
}

func TestAHeldCallRunsOnceOnARetry(t *testing.T) {
	s := newShop(current)
	r := newRig(t, holdRefunds).open(mcp.Config{Servers: []mcp.Server{s.overHTTP(t, "shop")}, Wait: time.Millisecond})
	a := r.connect(current, nil)
	assert.Contains(t, a.fails("refund", `{"amount": 5}`), "It is held as "+r.held().ID)
	r.approve()
	assert.Zero(t, s.refunds.Load())
	a.runs("refund", `{"amount": 5}`)
	assert.Contains(t, a.fails("refund", `{"amount": 5}`), "needs a person's approval")
	assert.EqualValues(t, 1, s.refunds.Load())
}

func TestClosingEndsAWait(t *testing.T) {
	s := newShop(current)
	r := newRig(t, holdRefunds).front(s.overHTTP(t, "shop"))
	ended := r.connect(earlier, nil).begin(&sdk.CallToolParams{Name: "refund", Arguments: refund{Amount: 5}})
	r.held()
	require.NoError(t, r.gateway.Close())
	got := <-ended
	assert.True(t, got.err != nil || got.IsError)
	assert.Zero(t, s.refunds.Load())
}

func TestAClientThatHangsUpLeavesItsApprovalForTheRetry(t *testing.T) {
	onAFakeClock(t, holdRefunds, func(r *rig) {
		s := newShop(current)
		handler := r.front(r.serve(s.handler())).gateway.Handler(func(*http.Request) (context.Context, error) { return r.ctx, nil })
		session := postTo(r.T, handler, "", "initialize").Header().Get("Mcp-Session-Id")
		ctx, hangUp := context.WithCancel(r.Context())
		go send(ctx, handler, session, refundCall)
		r.held()
		hangUp()
		synctest.Wait()
		r.approve()
		time.Sleep(time.Minute)
		assert.Zero(r, s.refunds.Load())
		assert.Contains(r, send(r.Context(), handler, session, refundCall).Body.String(), "refunded 5")
		assert.EqualValues(r, 1, s.refunds.Load())
	})
}
