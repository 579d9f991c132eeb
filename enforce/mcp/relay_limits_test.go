package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNotificationsWaitForASlowClientUpToTheLimit(t *testing.T) {
	f, reading := &flight{ctx: t.Context()}, make(chan struct{})
	f.round.Store(&round{t.Context(), &sdk.CallToolRequest{}})
	var got, want []int
	notify := func(n int) {
		f.notify(nil, func(context.Context, *sdk.ServerSession) error { <-reading; got = append(got, n); return nil })
	}
	for n := range 256 {
		notify(n)
		want = append(want, n)
	}
	notify(256)
	close(reading)
	f.flush()
	notify(257)
	f.flush()
	assert.Equal(t, append(want, 257), got)
}

func TestAnswersHaveThreeSecondsOnceInputHasEnded(t *testing.T) {
	for takes, want := range map[time.Duration]time.Duration{2999 * time.Millisecond: 2999 * time.Millisecond, time.Hour: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			in, began := strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`), time.Now()
			conn, err := (&lines{in: in, out: io.Discard, limit: maxMessage, parting: newParting(func() {})}).Connect(t.Context())
			require.NoError(t, err)
			call, err := conn.Read(t.Context())
			require.NoError(t, err)
			defer time.AfterFunc(takes, func() {
				assert.NoError(t, conn.Write(context.Background(), &jsonrpc.Response{ID: call.(*jsonrpc.Request).ID, Result: []byte("{}")}))
			}).Stop()
			_, err = conn.Read(t.Context())
			require.ErrorIs(t, err, io.EOF)
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestAServersAnswerAtTheLimitAndPastIt(t *testing.T) {
	const answer, most = `{"jsonrpc":"2.0","id":1,"result":{}}`, 128 << 20
	spaces := strings.Repeat(" ", 1<<16)
	overHTTP := func(kind, start, end string) func(int) *Server {
		return func(size int) *Server {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", kind)
				fmt.Fprint(w, start, answer)
				for left := size - len(start+answer+end); left > 0; left -= len(spaces) {
					fmt.Fprint(w, spaces[:min(left, len(spaces))])
				}
				fmt.Fprint(w, end)
			}))
			t.Cleanup(server.Close)
			return &Server{URL: server.URL}
		}
	}
	for name, serving := range map[string]func(size int) *Server{
		"JSON":   overHTTP("application/json", "", ""),
		"events": overHTTP("text/event-stream", "data: ", "\n\n"),
		"process": func(size int) *Server {
			const script = `read call; printf %s "$0"; head -c $1 /dev/zero | tr '\0' ' '; echo`
			return &Server{Command: "sh", Args: []string{"-c", script, answer, fmt.Sprint(size - len(answer))}}
		},
	} {
		ping := func(size int) error {
			conn, err := serving(size).transport(func(*jsonrpc.Request) bool { return false }).Connect(t.Context())
			require.NoError(t, err)
			defer conn.Close()
			id, _ := jsonrpc.MakeID(1.0)
			require.NoError(t, conn.Write(t.Context(), &jsonrpc.Request{ID: id, Method: "ping"}))
			message, err := conn.Read(t.Context())
			if response, ok := message.(*jsonrpc.Response); ok {
				return errors.Join(err, response.Error)
			}
			return err
		}
		require.NoError(t, ping(most), name)
		err := ping(most + 1)
		require.Error(t, err, name)
		assert.True(t, pastLimit(err), "%s: %v", name, err)
	}
}
