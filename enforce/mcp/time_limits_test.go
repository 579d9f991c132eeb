package mcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/pipetest"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
)

// onAFakeClock runs a test with a rig that keeps everything in memory.
func onAFakeClock(t *testing.T, rules string, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		state := store.NewMemory()
		t.Cleanup(func() { state.Close(); time.Sleep(time.Minute) })
		pol, err := policy.Compile([]byte("name: test\ndefault: allow\n" + rules))
		require.NoError(t, err)
		r := &rig{T: t, log: audit.Memory()}
		r.gate, err = enforce.Open(t.Context(), enforce.Config{Policy: pol, Store: state, Log: r.log, Secret: make([]byte, 32)})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, r.gate.Close()) })
		r.ctx, r.session = r.start("first")
		test(r)
	})
}

// serve returns a server that the handler answers for, over connections in memory.
func (r *rig) serve(h http.Handler) mcp.Server {
	pipes, server, usual := pipetest.Listen(), &http.Server{Handler: h}, http.DefaultTransport
	go func() { _ = server.Serve(pipes) }()
	http.DefaultTransport = &http.Transport{DialContext: pipes.DialContext}
	r.Cleanup(func() { http.DefaultTransport = usual; server.Close() })
	return mcp.Server{Name: "shop", URL: "http://localhost"}
}

func shopHandler(revision string) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return newShop(revision).Server }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func TestAServerHasTwoMinutesToStart(t *testing.T) {
	for takes, starts := range map[time.Duration]bool{2*time.Minute - time.Second: true, 2*time.Minute + time.Second: false} {
		onAFakeClock(t, "", func(r *rig) {
			ready := time.Now().Add(takes)
			server := r.serve(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				time.Sleep(time.Until(ready))
				shopHandler(earlier).ServeHTTP(w, req)
			}))
			gateway, err := mcp.Open(r.ctx, r.gate, mcp.Config{Servers: []mcp.Server{server}})
			if starts {
				require.NoError(r, err)
				require.NoError(r, gateway.Close())
			} else {
				assert.ErrorContains(r, err, "did not answer within two minutes")
			}
		})
	}
}

func TestATicketLastsHalfAnHour(t *testing.T) {
	onAFakeClock(t, "", func(r *rig) {
		options := saying(nil)
		options.MultiRoundTrip = &sdk.MultiRoundTripOptions{Disabled: true}
		a := r.front(r.serve(shopHandler(current))).connect(current, options)
		answerAfter := func(d time.Duration) error {
			asked, err := a.CallTool(r.Context(), &sdk.CallToolParams{Name: "confirm"})
			require.NoError(r, err)
			time.Sleep(d)
			_, err = a.CallTool(r.Context(), &sdk.CallToolParams{
				Name: "confirm", RequestState: asked.RequestState, InputResponses: sdk.InputResponseMap{"sure": &sdk.ElicitResult{Action: "decline"}},
			})
			return err
		}
		require.NoError(r, answerAfter(30*time.Minute-time.Second))
		assert.ErrorContains(r, answerAfter(30*time.Minute+time.Second), "expired")
	})
}

func TestAProtocolSessionMayIdleForADay(t *testing.T) {
	onAFakeClock(t, "", func(r *rig) {
		handler := r.front(r.serve(shopHandler(earlier))).gateway.Handler(func(*http.Request) (context.Context, error) { return r.ctx, nil })
		session := postTo(r.T, handler, "", "initialize").Header().Get("Mcp-Session-Id")
		time.Sleep(24*time.Hour - time.Second)
		require.Equal(r, http.StatusOK, postTo(r.T, handler, session, "ping").Code)
		time.Sleep(24*time.Hour + time.Second)
		assert.Equal(r, http.StatusNotFound, postTo(r.T, handler, session, "ping").Code)
	})
}

func postTo(t *testing.T, handler http.Handler, session, method string) *httptest.ResponseRecorder {
	return send(t.Context(), handler, session, `{"jsonrpc": "2.0", "id": 1, "method": "`+method+`", "params": {"protocolVersion": "`+earlier+`", "capabilities": {}}}`)
}

func send(ctx context.Context, handler http.Handler, session, message string) *httptest.ResponseRecorder {
	w, req := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(message))
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Mcp-Session-Id": {session}}
	handler.ServeHTTP(w, req)
	return w
}

func TestAHeldCallWaitsAsLongAsItIsToldTo(t *testing.T) {
	for takes, want := range map[time.Duration]string{49 * time.Second: "refunded 5", 51 * time.Second: "It is held as"} {
		onAFakeClock(t, holdRefunds, func(r *rig) {
			r.open(mcp.Config{Servers: []mcp.Server{r.serve(shopHandler(current))}, Wait: 50 * time.Second})
			ended := r.connect(current, nil).begin(&sdk.CallToolParams{Name: "refund", Arguments: refund{Amount: 5}})
			time.Sleep(takes)
			r.approve()
			got := <-ended
			require.NoError(r, got.err)
			assert.Contains(r, textOf(got.CallToolResult), want)
		})
	}
}

func TestAListWaitsTwoSecondsForItsServer(t *testing.T) {
	for takes, fresh := range map[time.Duration]bool{1999 * time.Millisecond: true, 2001 * time.Millisecond: false} {
		onAFakeClock(t, "", func(r *rig) {
			var slow atomic.Bool
			grown := newShop(earlier)
			grown.tool("new", nil)
			a := r.front(r.serve(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
				if slow.Load() {
					return grown.Server
				}
				return newShop(earlier).Server
			}, &sdk.StreamableHTTPOptions{Stateless: true}))).connect(earlier, nil)
			grown.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
				return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
					time.Sleep(takes)
					return next(ctx, method, req)
				}
			})
			slow.Store(true)
			assert.Equal(r, fresh, slices.Contains(a.tools(), "new"))
			time.Sleep(time.Second)
		})
	}
}
