package enforce_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

const customerSource = "sources: [{label: customer, when: tool == \"http\"}]\n"

func quoted(text string) string {
	raw, _ := json.Marshal(text)
	return string(raw)
}

func TestASourceIsFingerprintedBeforeTheAgentReadsIt(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"whole":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"note":`+quoted(customerRecord)+`}`) },
		"events": trickle("text/event-stream", `data: {"note":`+quoted(customerRecord)+"}\n\n"),
		"text":   trickle("text/plain", customerRecord),
		"gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, zipped(customerRecord))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, handler)
			b := newDesk(t, reaching(s)+customerSource).browser(nil)
			body := b.open("GET", s.URL, "", "Accept-Encoding", "gzip")
			assert.Equal(t, []string{"customer"}, b.session.Labels())
			_, err := body.Read(make([]byte, 1))
			require.NoError(t, err)
			elsewhere := openDesk(t, b.config) // knows only what has been stored
			elsewhere.refuses("send", `{"text":`+quoted(customerRecord)+`}`, verdict.Deny, "guard:leak")
		})
	}
}

// On a real clock, a slow machine would make the response a stream.
func TestAResponseIsTheResultOfItsCall(t *testing.T) { synctest.Test(t, checkResponseIsResult) }

func checkResponseIsResult(t *testing.T) {
	s, base := siteInMemory(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush() // so that its length is not known
		fmt.Fprintf(w, `{"id":"A1","private":%t}`, r.URL.Path == "/private")
	})
	b := newDesk(t, reaching(s)+`
sources: [{label: customer, when: tool == "http" && result.private}]
remember: [{name: order, when: tool == "http", key: result.id, value: "true"}]
rules: [{id: known, when: tool == "refund" && !session.seen.order.A1, verdict: deny}]
`).browser(base)
	b.refuses("refund", `{}`, verdict.Deny, "known")
	b.open("GET", s.URL, "")
	assert.Empty(t, b.session.Labels())
	b.runs("refund", `{}`, "")
	b.open("GET", s.URL+"/private", "")
	assert.Equal(t, []string{"customer"}, b.session.Labels())

	b = newDesk(t, reaching(s)).browser(base)
	for range 5 {
		b.fetch("GET", s.URL, "")
	}
	refusal(t, b.fails("GET", s.URL, ""), verdict.Deny, "guard:loop")
}

func TestAStreamWhoseLabelsCannotBeStoredIsWithheld(t *testing.T) {
	s := newSite(t, trickle("text/event-stream", customerRecord))
	b := newDesk(t, reaching(s)+customerSource).browser(nil)
	body := b.open("GET", s.URL, "")
	require.NoError(t, b.config.Store.Close())
	text, err := io.ReadAll(body)
	require.ErrorIs(t, err, enforce.ErrRan)
	assert.Empty(t, text)
}

func TestAFreezeOrATimeoutEndsAStream(t *testing.T) {
	s := newSite(t, trickle("text/plain", "first"))
	b := newDesk(t, reaching(s)+`rules: [{id: brief, when: args.method == "PUT", verdict: conditional, conditions: {timeout: 50ms}}]`).browser(nil)
	require.ErrorIs(t, b.fails("PUT", s.URL, ""), context.DeadlineExceeded)
	body := b.open("GET", s.URL, "")
	readText(t, body, "first")
	require.NoError(t, b.Freeze(b.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	_, err := io.ReadAll(body)
	require.ErrorContains(t, err, "frozen")
	assert.Len(t, b.entries("outcome"), 2)
}

func TestAWebSocketOutlivesItsRequestButNotAFreezeOrALabel(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, buffered, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	})
	connect := func() (*browser, io.ReadWriter) {
		b := newDesk(t, reaching(s)).browser(nil)
		session := b.ctx
		ctx, cancel := context.WithCancel(session)
		b.ctx = ctx
		conn := b.open("GET", strings.Replace(s.URL, "http", "ws", 1), "", "Connection", "Upgrade", "Upgrade", "websocket").(io.ReadWriter)
		cancel()
		b.ctx = session
		_, err := io.WriteString(conn, "ping")
		require.NoError(t, err)
		readText(t, conn, "ping")
		return b, conn
	}
	b, conn := connect()
	require.NoError(t, b.Freeze(b.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	_, err := conn.Read(make([]byte, 1))
	require.Error(t, err)
	assert.Len(t, b.entries("outcome"), 1)

	b, conn = connect()
	require.NoError(t, b.session.Label(b.ctx, "customer", customerRecord))
	_, err = io.WriteString(conn, customerRecord)
	refusal(t, err, verdict.Deny, "guard:exposure")
}
