package server

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/pipetest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

// A stage is a server with the default limits, on a fake clock and a listener in memory.
type stage struct {
	*Server
	t      *testing.T
	pipes  *pipetest.Listener
	secret string
}

func onAFakeClock(t *testing.T, test func(*stage)) {
	synctest.Test(t, func(t *testing.T) {
		pol, err := policy.Compile([]byte("name: test\ndefault: allow"))
		require.NoError(t, err)
		state := store.NewMemory()
		defer state.Close()
		gate, err := enforce.Open(t.Context(), enforce.Config{Policy: pol, Store: state, Log: audit.Memory(), Secret: make([]byte, 32)})
		require.NoError(t, err)
		defer gate.Close()
		s := &stage{t: t, pipes: pipetest.Listen()}
		s.secret, err = Issue(t.Context(), gate, Credential{Agent: verdict.Agent{ID: "ada"}})
		require.NoError(t, err)
		s.Server, err = Listen(t.Context(), gate, Config{Address: "127.0.0.1:0"})
		require.NoError(t, err)
		defer time.Sleep(time.Second) // net/http lingers on a connection that it ends
		defer s.Close()
		go func() { _ = s.doors[0].server.Serve(s.pipes) }()
		test(s)
	})
}

const (
	search = `{"subject": {"type": "agent", "id": "ada"}, "action": {"name": "call"}, "resource": {"type": "tool", "id": "search"}}`
	cutOff = 0
)

func request(secret, path, body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		path, secret, len(body), body)
}

// send pauses after so many bytes of a request, and returns the status.
func (s *stage) send(request string, after int, pause time.Duration) int {
	conn, err := s.pipes.DialContext(s.t.Context(), "", "")
	require.NoError(s.t, err)
	defer conn.Close()
	if after > 0 {
		fmt.Fprint(conn, request[:after])
	}
	time.Sleep(pause)
	go fmt.Fprint(conn, request[after:]) // the server may be answering already
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return cutOff
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestHeadersHaveTenSecondsAndABodyAMinute(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		r := request(s.secret, evaluationPath, search)
		inHeaders, inBody := strings.Index(r, "Host"), len(r)-1
		assert.Equal(s.t, 200, s.send(r, inHeaders, 10*time.Second-time.Millisecond))
		assert.Equal(s.t, cutOff, s.send(r, inHeaders, 10*time.Second+time.Millisecond))
		assert.Equal(s.t, 200, s.send(r, inBody, time.Minute-time.Millisecond))
		assert.Equal(s.t, 400, s.send(r, inBody, time.Minute+time.Millisecond))
	})
}

func TestRequestsHaveTenSecondsAtShutdown(t *testing.T) {
	for pause, want := range map[time.Duration]int{10*time.Second - time.Millisecond: 200, 10*time.Second + time.Millisecond: cutOff} {
		onAFakeClock(t, func(s *stage) {
			time.AfterFunc(time.Second, func() { s.Close() })
			r := request(s.secret, evaluationPath, search)
			assert.Equal(s.t, want, s.send(r, len(r)-1, time.Second+pause))
			time.Sleep(time.Second) // a second Close would wait on a lock, which stops the fake clock
		})
	}
}

func TestRatesAtTheLimitAndPastIt(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		batch := `{"options": {"evaluations_semantic": "permit_on_first_permit"}, "evaluations": [{}` + strings.Repeat(", {}", 999) + "], " + search[1:]
		for _, c := range []struct {
			request      string
			most, status int
		}{
			{request(s.secret, evaluationsPath, batch), 50, 200},
			{request("guess", evaluationPath, search), 200, 401},
			{"GET /.well-known/authzen-configuration HTTP/1.1\r\nHost: localhost\r\n\r\n", 200, 200},
		} {
			for range 2 {
				for range c.most {
					require.Equal(s.t, c.status, s.send(c.request, 0, 0))
				}
				assert.Equal(s.t, 429, s.send(c.request, 0, 0))
				time.Sleep(time.Second)
			}
		}
	})
}

func TestConnectionsAtTheLimitAndPastIt(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		r := request(s.secret, evaluationPath, search)
		for open := range 4096 {
			if open == 4095 {
				assert.Equal(s.t, 200, s.send(r, 0, 0))
				synctest.Wait()
			}
			conn, err := s.pipes.DialContext(s.t.Context(), "", "")
			require.NoError(s.t, err)
			defer conn.Close()
		}
		assert.Equal(s.t, cutOff, s.send(r, 0, 0))
	})
}

func TestABatchsDefaultsAtTheLimitAndPastIt(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		const subject, action, resource = `{"type":"agent","id":"ada"}`, `{"name":"call"}`, `{"type":"tool","id":"search"}`
		for size, want := range map[int]int{1 << 20: 200, 1<<20 + 1: 413} {
			padded := "{" + strings.Repeat(" ", size-len(subject+action+resource)) + subject[1:]
			batch := fmt.Sprintf(`{"subject":%s,"action":%s,"resource":%s,"evaluations":[{}%s]}`, padded, action, resource, strings.Repeat(",{}", 16))
			assert.Equal(s.t, want, s.send(request(s.secret, evaluationsPath, batch), 0, 0))
		}
	})
}

func TestACredentialIsGoodUntilItExpires(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		all, err := Credentials(s.t.Context(), s.gate)
		require.NoError(s.t, err)
		assert.Equal(s.t, 30*24*time.Hour, time.Until(all[0].Expires), "by default")

		secret, err := Issue(s.t.Context(), s.gate, Credential{Agent: verdict.Agent{ID: "ada"}, Expires: time.Now().Add(time.Minute)})
		require.NoError(s.t, err)
		r := request(secret, evaluationPath, search)
		time.Sleep(time.Minute - time.Millisecond)
		assert.Equal(s.t, 200, s.send(r, 0, 0))
		time.Sleep(2 * time.Millisecond)
		assert.Equal(s.t, 401, s.send(r, 0, 0))
	})
}

func TestDecisionsToAcknowledgeAtTheLimitAndPastIt(t *testing.T) {
	onAFakeClock(t, func(s *stage) {
		decide := func(i int) int {
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/decisions", strings.NewReader(fmt.Sprintf(`{"tool": "t", "args": {"n": %d}}`, i)))
			r.Header.Set("Authorization", "Bearer "+s.secret)
			s.doors[0].server.Handler.ServeHTTP(w, r)
			return w.Code
		}
		synctest.Wait() // or the gate's first count of what is owed would race with the calls
		accepted := 0
		for accepted < 12_000 && decide(accepted) == 200 {
			accepted++
		}
		assert.Equal(s.t, 10_000, accepted)
		assert.Equal(s.t, 429, decide(-1))
	})
}
