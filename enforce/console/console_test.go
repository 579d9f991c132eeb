package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/console"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/internal/persontest"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

type site struct {
	*enforce.Gate
	t       testing.TB
	handler http.Handler
	ctx     context.Context
	dir     string
}

func listing(t testing.TB, keys ...*person.Key) *policy.Policy {
	src := "name: test\ndefault: escalate\n"
	if len(keys) > 0 {
		src += "people:\n"
	}
	for i, key := range keys {
		src += fmt.Sprintf("- {name: person-%d, key: %q}\n", i, key.Public())
	}
	p, err := policy.Compile([]byte(src))
	require.NoError(t, err)
	return p
}

func newSite(t testing.TB) *site {
	dir := t.TempDir()
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: listing(t), Dir: dir, Buffered: true})
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	ctx, session, err := gate.Start(t.Context(), enforce.SessionConfig{ID: "chat", Agent: "clerk"})
	require.NoError(t, err)
	t.Cleanup(func() { session.Close() })
	return &site{gate, t, console.New(gate, console.Config{Hosts: []string{"Gate.example.com"}, State: &enforce.Config{Dir: dir}}), ctx, dir}
}

// siteInMemory has no files and no session, so it can run on a fake clock.
func siteInMemory(t *testing.T) *site {
	state := store.NewMemory()
	t.Cleanup(func() { state.Close() })
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: listing(t), Store: state, Log: audit.Memory(), Secret: make([]byte, 32)})
	require.NoError(t, err)
	t.Cleanup(func() { gate.Close() })
	return &site{Gate: gate, t: t, handler: console.New(gate, console.Config{})}
}

func (s *site) ask(method, path, token string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://127.0.0.1:7420/"+path, nil)
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

func (s *site) find(w *httptest.ResponseRecorder, pattern string) string {
	found := regexp.MustCompile(pattern).FindStringSubmatch(w.Body.String())
	require.NotNil(s.t, found, w.Body.String())
	return html.UnescapeString(found[1])
}

func (s *site) link(key *person.Key) string {
	link, err := console.Link(s.t.Context(), s.Gate, key, "http://127.0.0.1:7420")
	require.NoError(s.t, err)
	return strings.TrimPrefix(link, "http://127.0.0.1:7420/#signin?link=")
}

func (s *site) signIn(key *person.Key) string {
	return s.find(s.ask("POST", "signin", s.link(key)), `data-token="(\w+)"`)
}

// pay returns the id under which the call is held, or "" if it ran.
func (s *site) pay(args string) string {
	_, err := s.Do(s.ctx, "pay", args, func(context.Context, json.RawMessage) ([]byte, error) { return nil, nil })
	if refusal, ok := errors.AsType[*enforce.Refusal](err); ok {
		require.NotEmpty(s.t, refusal.ID, refusal)
		return refusal.ID
	}
	require.NoError(s.t, err)
	return ""
}

func TestOnlyASessionGetsIn(t *testing.T) {
	s := newSite(t)
	link, ended := s.link(nil), s.signIn(nil)
	require.Equal(t, 200, s.ask("POST", "act/signout", ended).Code)
	for _, token := range []string{"", "guess", link, ended} {
		for _, name := range strings.Fields("inbox decisions decision alerts budgets frozen versions version replay other") {
			assert.Equal(t, 401, s.ask("GET", "view/"+name, token).Code, name)
		}
		for _, name := range strings.Fields("approve reject freeze lift signout") {
			assert.Equal(t, 401, s.ask("POST", "act/"+name, token).Code, name)
		}
	}
	assert.Equal(t, 200, s.ask("GET", "signin", link).Code)
	assert.Equal(t, 200, s.ask("POST", "signin", link).Code)
	assert.Equal(t, 401, s.ask("POST", "signin", link).Code)
	assert.Equal(t, 401, s.ask("POST", "signin", s.signIn(nil)).Code, "a session cannot prolong itself")
}

func TestAccessFollowsThePolicy(t *testing.T) {
	s, first, second := newSite(t), persontest.Key(t), persontest.Key(t)
	owner := s.signIn(nil)
	require.NoError(t, s.SetPolicy(t.Context(), listing(t, first, second)))
	assert.Equal(t, 401, s.ask("GET", "view/inbox", owner).Code)
	for _, key := range []*person.Key{nil, persontest.Key(t)} {
		_, err := console.Link(t.Context(), s.Gate, key, "http://localhost")
		assert.Error(t, err)
	}
	stays, leaves := s.signIn(first), s.signIn(second)
	require.NoError(t, s.SetPolicy(t.Context(), listing(t, first)))
	assert.Equal(t, 200, s.ask("GET", "view/inbox", stays).Code)
	assert.Equal(t, 401, s.ask("GET", "view/inbox", leaves).Code)
	require.NoError(t, s.SetPolicy(t.Context(), listing(t)))
	assert.Equal(t, 401, s.ask("GET", "view/inbox", stays).Code, "the last person does not become the owner")
}

func TestOtherSitesAreRefused(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	assert.Equal(t, 403, s.ask("POST", "act/freeze?extent=fleet", token, "Origin", "http://127.0.0.1:3000").Code)
	assert.Equal(t, 403, s.ask("POST", "act/freeze?extent=fleet", token, "Sec-Fetch-Site", "same-site").Code)
	for host, want := range map[string]int{"localhost:1": 200, "[::1]:1": 200, "gate.example.com.": 200, "other.example": 421, "localhost.example": 421} {
		w := httptest.NewRecorder()
		s.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil))
		assert.Equal(t, want, w.Code, host)
	}
}

func TestApprovalNeedsThePageThatShowedIt(t *testing.T) {
	s := newSite(t)
	token, one, other := s.signIn(nil), s.pay(`{"n": 1}`), s.pay(`{"n": 2}`)
	shown := s.find(s.ask("GET", "view/inbox?id="+one, token), `name="shown" value="(\w+)"`)
	assert.NotContains(t, s.ask("GET", "view/inbox?poll=1&id="+one, token).Body.String(), shown)
	assert.Equal(t, 409, s.ask("POST", "act/approve?id="+other+"&shown="+shown, token).Code)
	assert.Equal(t, 409, s.ask("POST", "act/approve?id="+one, token).Code)
	assert.Equal(t, 200, s.ask("POST", "act/approve?id="+one+"&shown="+shown, token).Code)
	assert.Empty(t, s.pay(`{"n": 1}`))
	assert.Equal(t, other, s.pay(`{"n": 2}`))
}

func TestLiftIsOfTheFreezeThatWasShown(t *testing.T) {
	s := newSite(t)
	token, f := s.signIn(nil), verdict.Frozen{Extent: verdict.PerAgent, Name: " a&b\r\n"}
	button := func() string { return s.find(s.ask("GET", "view/frozen", token), `action="(act/lift[^"]+)"`) }
	require.NoError(t, s.Freeze(t.Context(), f))
	old := button()
	require.NoError(t, s.Freeze(t.Context(), f))
	assert.Equal(t, 409, s.ask("POST", old, token).Code)
	assert.Equal(t, 200, s.ask("POST", button(), token).Code)
}

func TestFreezingANameThatNobodyHasSaysSo(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	ctx, session, err := s.Start(t.Context(), enforce.SessionConfig{ID: "session", Agent: "agent", Role: "role", Task: "task"})
	require.NoError(t, err)
	defer session.Close()
	s.ctx = ctx
	s.pay(`{}`)
	s.log(3, "other")
	for _, extent := range []string{"session", "agent", "role", "task"} {
		freeze := "act/freeze?extent=" + extent + "&name=" + extent
		assert.Regexp(t, `Froze [^,]*$`, s.ask("POST", freeze, token).Body.String())
		assert.Contains(t, s.ask("POST", freeze+"x", token).Body.String(), "may stop nobody")
	}
}

func (s *site) log(n int, agent string) {
	for range n {
		_, err := s.Log().Decide(&audit.Decision{Agent: verdict.Agent{ID: agent}, Tool: "search", Verdict: verdict.Allow, Rule: "default"},
			&audit.Content{Args: []byte(`{"for": "lamps", "password": "hunter2"}`)})
		require.NoError(s.t, err)
	}
}

func TestDecisionsComeOnceEachNewestFirst(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	for range 120 {
		s.log(1, "a<é>")
		s.log(6, "other")
	}
	require.NoError(t, s.Log().Flush(t.Context()))
	s.log(3, "a<é>") // these are still in the journal
	require.NoError(t, s.Log().Sync(t.Context()))

	var want, got []string
	for e, err := range audit.Read(t.Context(), audit.Dir(s.dir), audit.Query{Agent: "a<é>"}) {
		require.NoError(t, err)
		want = append([]string{fmt.Sprint(e.Index)}, want...)
	}
	first := s.ask("GET", "view/decisions?agent=a%3C%C3%A9%3E", token)
	for page := first; ; page = s.ask("GET", "view/"+s.find(page, `id="older" class="more" href="#([^"]+)"`), token) {
		body := page.Body.String()
		rows := regexp.MustCompile(`index=(\d+)`).FindAllStringSubmatch(body, -1)
		for _, row := range rows {
			got = append(got, row[1])
		}
		assert.Equal(t, len(rows), strings.Count(body, "[masked]"))
		if assert.NotContains(t, body, "hunter2"); strings.Contains(body, "hidden>Look") {
			break
		}
	}
	assert.Len(t, got, 123)
	assert.Equal(t, want, got)

	s.log(2, "a<é>")
	require.NoError(t, s.Log().Sync(t.Context()))
	assert.Equal(t, 2, strings.Count(s.ask("GET", "view/"+s.find(first, `data-poll="([^"]+)"`), token).Body.String(), "?index="))
	for _, bad := range []string{"verdict=maybe", "before=-1", "from=x"} {
		assert.Equal(t, 400, s.ask("GET", "view/decisions?"+bad, token).Code, bad)
	}
}

func TestDecisionsOfAnotherGateAppear(t *testing.T) {
	s := newSite(t)
	token := s.signIn(nil)
	poll := "view/" + s.find(s.ask("GET", "view/decisions", token), `data-poll="([^"]+)"`)
	gate, err := enforce.Open(t.Context(), enforce.Config{Policy: listing(t), Dir: s.dir})
	require.NoError(t, err)
	other := &site{Gate: gate, t: t}
	other.log(2, "elsewhere")
	for range 2 { // while it runs, and once it has closed
		body := s.ask("GET", poll, token).Body.String()
		assert.Equal(t, 2, strings.Count(body, "?index="))
		assert.Contains(t, body, "lamps")
		require.NoError(t, gate.Close())
	}
}

func TestAVersionShowsItsReplay(t *testing.T) {
	s, key := newSite(t), persontest.Key(t)
	source := fmt.Sprintf("name: test\ndefault: escalate\nquorum: 1\npeople: [{name: a, key: %q, line: 1}, {name: b, key: %q, line: 1}]\n", key.Public(), persontest.Key(t).Public())
	live, err := policy.Compile([]byte(source))
	require.NoError(t, err)
	require.NoError(t, s.SetPolicy(t.Context(), live))
	s.pay(`{"n": 1}`)
	s.pay(`{"n": 2, "to": "<b>"}`)
	candidate, err := policy.Compile([]byte(source + "rules: [{id: no-twos, when: args.n == 2, verdict: deny}]"))
	require.NoError(t, err)
	_, err = s.Registry().Draft(t.Context(), candidate, key)
	require.NoError(t, err)
	token := s.signIn(key)
	page := s.ask("GET", "view/"+s.find(s.ask("GET", "view/version?number=1", token), `href="#(replay[^"]+)"`), token).Body.String()
	assert.Regexp(t, `(?s)Of 2 calls, 1 would have gone otherwise, 0 of them.*no-twos.*escalate.*deny.*&lt;b&gt;`, page)
}

func BenchmarkViews(b *testing.B) {
	measure := func(s *site, paths ...string) {
		token := s.signIn(nil)
		for _, path := range paths {
			b.Run(path, func(b *testing.B) {
				for b.Loop() {
					require.Equal(b, 200, s.ask("GET", "view/"+path, token).Code)
				}
			})
		}
	}
	s, last := newSite(b), ""
	for i := range 10_000 {
		last = s.pay(fmt.Sprintf(`{"n": %d}`, i))
	}
	measure(s, "inbox", "inbox?after="+last, "inbox?q=nothing")
	s = newSite(b)
	s.log(1_000_000, "clerk")
	require.NoError(b, s.Log().Flush(b.Context()))
	measure(s, "decisions", "decisions?before=1000", "decisions?verdict=deny", "decision?index=500000", "alerts", "budgets")
}
