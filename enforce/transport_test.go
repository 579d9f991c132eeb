package enforce_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/verdict"
)

func TestTransportJudgesEachRequestAndRedirect(t *testing.T) {
	other := newSite(t, nil)
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		} else {
			fmt.Fprint(w, r.URL.Path)
		}
	})
	b := newDesk(t, reaching(s)+`rules: [{id: admin, when: 'tool == "http" && args.path.startsWith("/admin")', verdict: deny}]`).browser(nil)

	assert.Equal(t, "/next", b.fetch("POST", s.URL+"/?to=/next", "kept"))
	assert.Equal(t, "kept", s.last().body)
	refusal(t, b.fails("GET", s.URL+"/?to=/admin", ""), verdict.Deny, "admin")
	refusal(t, b.fails("GET", s.URL+"/?to="+other.URL, ""), verdict.Deny, "guard:scope")
	assert.Equal(t, "/open", b.fetch("GET", s.URL+"/admin/%2e%2e/open", ""), "the server gets the path that rules saw")
	b.fetch("get", s.URL+"/a%2Fb?q=%20", "", "X-Two", "1", "X-Two", "2")
	assert.Equal(t, "GET /a%2Fb?q=%20 [1 2]", fmt.Sprint(s.last().Method, " ", s.last().RequestURI, " ", s.last().Header["X-Two"]))

	req := b.request("GET", s.URL, "")
	req.Host = other.host
	_, err := b.try(req)
	refusal(t, err, verdict.Deny, "guard:args")
	_, err = b.try(b.request("GET", s.URL, "").WithContext(t.Context()))
	refusal(t, err, verdict.Deny, "guard:session")
	refusal(t, b.fails("GET", s.URL, "", "Connection", "Upgrade", "Upgrade", "h2c"), verdict.Deny, "guard:args")
	refusal(t, b.fails("GET", s.URL, "", "X-Name", "\xe9"), verdict.Deny, "guard:args")
	assert.Len(t, s.seen(), 6)
	assert.Empty(t, other.seen())
	assert.Len(t, b.entries("outcome"), 6)
}

func TestTransportSendsWhatConditionsSet(t *testing.T) {
	first, second := newSite(t, nil), newSite(t, nil)
	b := newDesk(t, reaching(first, second)+fmt.Sprintf(`
rules:
  - id: staging
    when: tool == "http" && args.method == "PUT"
    verdict: conditional
    conditions: {set: {url: '"%s/moved"', headers: '{"x-dry-run": "1"}'}}
  - {id: body, when: tool == "http" && args.method == "PATCH", verdict: conditional, conditions: {set: {body: '{"n": 1}'}}}
  - {id: odd, when: args.method == "DELETE", verdict: conditional, conditions: {set: {limit: "1"}}}
`, second.URL)).browser(nil)
	b.fetch("PUT", first.URL, "\xff\x00binary", "X-Dropped", "1")
	got := second.last()
	assert.Equal(t, []string{second.host, "/moved", "1", "", "\xff\x00binary"},
		[]string{got.Host, got.RequestURI, got.Header.Get("X-Dry-Run"), got.Header.Get("X-Dropped"), got.body})
	b.fetch("PATCH", second.URL, `{"n":900}`)
	assert.JSONEq(t, `{"n":1}`, second.last().body)
	refusal(t, b.fails("DELETE", first.URL, ""), verdict.Deny, "guard:args")
	assert.Empty(t, first.seen())
}

func TestAPooledConnectionIsNoWayRoundTheAddressGuard(t *testing.T) {
	resolveToLoopback(t)
	s := newSite(t, nil)
	host := strings.Replace(s.host, "127.0.0.1", "db.corp.test", 1)
	d := newDesk(t, allowAll+fmt.Sprintf(`
roles: {admin: {hosts: ["%s"]}, clerk: {hosts: ["*%s"]}}
budgets: [{id: one, cap: 1, per: session}]
sources: [{label: web}]
`, host, host[2:]))
	clerk := d.browser(nil)
	admin, _ := start(t, d.Gate, enforce.SessionConfig{Agent: "admin-1", Role: "admin"})
	_, err := clerk.try(clerk.request("GET", "http://"+host, "").WithContext(admin))
	require.NoError(t, err)

	for range 2 { // the first cost nothing
		assert.NotZero(t, refusal(t, clerk.fails("GET", "http://"+host, ""), verdict.Deny, "guard:address").Entry)
	}
	assert.Len(t, s.seen(), 1)
	assert.Empty(t, d.session.Labels())
	decisions := d.entries("decision")
	require.Len(t, decisions, 5)
	assert.Equal(t, "guard:address", decisions[4].Decision.Rule)
}

func TestTransportCopiesABaseOrRefusesIt(t *testing.T) {
	secure := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) }))
	secure.EnableHTTP2 = true
	secure.StartTLS()
	defer secure.Close()
	s, other := newSite(t, nil), newSite(t, nil)
	d := newDesk(t, reaching(s, &site{host: secure.Listener.Addr().String()}))
	assert.Equal(t, "HTTP/2.0", d.browser(secure.Client().Transport).fetch("GET", secure.URL, ""))
	d.browser(http.DefaultTransport).fetch("GET", s.URL, "")

	toOther := func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", other.host) }
	proxy := http.ProxyURL(&url.URL{Scheme: "http", Host: other.host})
	refusal(t, d.browser(&http.Transport{DialContext: toOther}).fails("GET", s.URL, ""), verdict.Deny, "guard:address")
	refusal(t, d.browser(&http.Transport{Proxy: proxy}).fails("GET", s.URL, ""), verdict.Deny, "guard:address")
	assert.ErrorContains(t, d.browser(&http.Transport{DialTLSContext: toOther}).fails("GET", s.URL, ""), "use TLSClientConfig")
	assert.ErrorContains(t, d.browser(d.Transport(nil)).fails("GET", s.URL, ""), "wrap what it returns")
	assert.Len(t, s.seen(), 1)
	assert.Empty(t, other.seen())
}

const customerRecord = "Ada Lovelace of 12 St James's Square owes \"four hundred\" pounds since the spring"

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, text)
	w.Close()
	return out.String()
}

func TestEveryKindOfBodyIsScannedAndSentWhole(t *testing.T) {
	s := newSite(t, nil)
	b := newDesk(t, reaching(s)+"guards: {exposure: {except: 'true'}}").browser(nil)
	require.NoError(t, b.session.Label(b.ctx, "customer", customerRecord))
	for name, wrap := range map[string]func(string) string{
		"text":   func(text string) string { return "<\t\\" + text },
		"binary": func(text string) string { return strings.Repeat("\xff\x00", 1<<20) + text },
		"large":  func(text string) string { return strings.Repeat(" ", 17<<20) + text },
		"gzip":   zipped,
	} {
		send := func(text string) error {
			req := b.request("POST", s.URL, "")
			req.Body, req.GetBody = io.NopCloser(strings.NewReader(wrap(text))), nil // of unknown length
			if name == "gzip" {
				req.Header.Set("Content-Encoding", name)
			}
			_, err := b.try(req)
			return err
		}
		require.NoError(t, send("harmless"), name)
		assert.True(t, wrap("harmless") == s.last().body, name)
		refusal(t, send(customerRecord), verdict.Deny, "guard:leak")
	}
	req := b.request("POST", s.URL, "x")
	req.ContentLength = 65 << 20
	_, err := b.try(req)
	assert.Contains(t, refusal(t, err, verdict.Deny, "guard:args").Reason, "64 MiB")
	refusal(t, b.fails("POST", s.URL, "x", "Content-Encoding", "br"), verdict.Deny, "guard:args")

	ctx, cancel := context.WithTimeout(b.ctx, 10*time.Millisecond)
	defer cancel()
	req = b.request("POST", s.URL, "").WithContext(ctx)
	req.Body, _ = io.Pipe()
	req.GetBody = nil
	_, err = b.try(req)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Len(t, s.seen(), 4)
}

func TestCredentialsGoToTheirHostAlone(t *testing.T) {
	resolveToLoopback(t)
	echo := func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		for _, c := range r.Header.Get("Authorization") {
			fmt.Fprintf(w, "%c", c)
			w.(http.Flusher).Flush()
		}
	}
	api, other := newSite(t, echo), newSite(t, echo)
	named := &site{host: strings.Replace(api.host, "127.0.0.1", "api.test", 1)}
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte("\ufefffirst-secret\r\n"), 0o600))
	t.Setenv("TRANSPORT_TEST_KEY", "second-secret")
	b := newDesk(t, reaching(api, other, named)+fmt.Sprintf(`    credentials:
      - {host: %[1]q, file: %[2]q}
      - {host: %[1]q, env: TRANSPORT_TEST_KEY, header: X-Api-Key}
      - {host: %[3]q, file: %[2]q}
`, api.host, file, named.host)).browser(nil)

	req := b.request("GET", api.URL, "", "X-Api-Key", "placeholder")
	req = req.WithContext(httptrace.WithClientTrace(b.ctx, &httptrace.ClientTrace{
		WroteHeaderField: func(_ string, values []string) { assert.NotContains(t, fmt.Sprint(values), "secret") },
	}))
	resp, err := b.client.Do(req)
	require.NoError(t, err)
	readText(t, resp.Body, "Bearer ************")
	require.NoError(t, resp.Body.Close())
	assert.Equal(t, "Bearer first-secret", api.last().Header.Get("Authorization"))
	assert.Equal(t, []string{"second-secret"}, api.last().Header["X-Api-Key"])
	assert.NotContains(t, fmt.Sprint(resp.Header, resp.Request.Header, req.Header), "secret")

	require.NoError(t, os.WriteFile(file, []byte("rotated-secret"), 0o600))
	b.fetch("GET", api.URL+"?to=/moved", "")
	assert.Equal(t, "Bearer rotated-secret", api.last().Header.Get("Authorization"))
	assert.Empty(t, b.fetch("GET", api.URL+"?to="+other.URL, ""), "after a redirect elsewhere")
	assert.Empty(t, b.fetch("GET", other.URL+"?to="+api.URL, ""), "at another host's bidding")
	assert.Empty(t, b.fetch("GET", "http://"+named.host, ""), "in clear")

	t.Setenv("TRANSPORT_TEST_KEY", "")
	missing := refusal(t, b.fails("GET", api.URL, ""), verdict.Deny, "guard:fault")
	assert.Contains(t, missing.Reason, "from the variable TRANSPORT_TEST_KEY")
	assert.ErrorContains(t, missing.Unwrap(), "TRANSPORT_TEST_KEY is empty")
	for _, e := range b.entries("") {
		text, err := json.Marshal(e)
		require.NoError(t, err)
		assert.NotContains(t, string(text), "secret")
	}
}

func TestAnErrorShowsNoCredential(t *testing.T) {
	s := newSite(t, func(w http.ResponseWriter, r *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprintf(conn, "%s\r\n\r\n", r.Header.Get("X-Key"))
		conn.Close()
	})
	t.Setenv("TRANSPORT_TEST_KEY", "first-secret")
	b := newDesk(t, reaching(s)+fmt.Sprintf("    credentials: [{host: %q, env: TRANSPORT_TEST_KEY, header: X-Key}]", s.host)).browser(nil)
	assert.ErrorContains(t, b.fails("GET", s.URL, ""), `"************"`)
}

func TestARetryReleasesAHeldRequest(t *testing.T) {
	s := newSite(t, nil)
	b := newDesk(t, reaching(s)+"tools: {http: {irreversible: true}}").browser(nil)
	held := func(body string, headers ...string) string {
		return refusal(t, b.fails("POST", s.URL, body, headers...), verdict.Escalate, "guard:irreversible").ID
	}
	id := held("pay\xff", "Idempotency-Key", "first")
	assert.Equal(t, id, held("pay\xff", "Idempotency-Key", "second"))
	b.approve(id, nil)
	assert.NotEqual(t, id, held("pay\xfe", "Idempotency-Key", "first"))
	assert.NotEqual(t, id, held("pay\xff", "X-Account", "other"))
	b.fetch("POST", s.URL, "pay\xff", "Idempotency-Key", "third")
	assert.Equal(t, "pay\xff first", s.last().body+" "+s.last().Header.Get("Idempotency-Key"))

	done := make(chan error)
	before := len(b.pending())
	go func() {
		_, err := b.try(b.request("POST", s.URL, "later\xff").WithContext(enforce.WaitForApproval(b.ctx)))
		done <- err
	}()
	require.Eventually(t, func() bool { return len(b.pending()) > before }, time.Minute, time.Millisecond)
	for _, h := range b.pending() {
		b.approve(h.ID, nil)
	}
	require.NoError(t, <-done)
	assert.Equal(t, "later\xff", s.last().body)
	assert.Len(t, s.seen(), 2)
}

func TestAFetchToolMayIgnoreTheMethod(t *testing.T) {
	d := newDesk(t, allowAll+`
tools:
  fetch: {as: http}
  request: {as: http, args: {url: string, method: string}}
rules: [{id: no-export, when: 'tool == "http" && args.method == "GET" && args.path == "/export"', verdict: deny}]`)
	const head = `{"url": "https://example.com/export", "method": "HEAD"}`
	d.refuses("fetch", head, verdict.Deny, "no-export")
	d.runs("request", head, "")
	d.runs("fetch", `{"url": "https://example.com/orders", "method": "POST"}`, "")
}

func TestHTTPSToAListedHostGoesThroughTheBasesProxy(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer server.Close()
	host := server.Listener.Addr().String()
	proxy := newSite(t, func(w http.ResponseWriter, _ *http.Request) {
		far, _ := net.Dial("tcp", host)
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		_, _ = io.Copy(near, far)
	})
	base := server.Client().Transport.(*http.Transport).Clone()
	base.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: proxy.host})
	b := newDesk(t, reaching(&site{host: host})).browser(base)
	assert.Equal(t, "reached", b.fetch("GET", server.URL, ""))
	assert.Equal(t, "CONNECT "+host, proxy.last().Method+" "+proxy.last().Host)
}
