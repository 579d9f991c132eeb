package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

func TestUncataloguedToolsAreKeptFromTheGatesFiles(t *testing.T) {
	for _, observe := range []bool{false, true} {
		pol, err := policy.Compile([]byte("name: test\ndefault: allow"))
		require.NoError(t, err)
		r := &rig{T: t, dir: t.TempDir()}
		r.state = filepath.Join(r.dir, "state")
		r.gate, err = enforce.Open(t.Context(), enforce.Config{Policy: pol, Dir: r.state, Buffered: true, Observe: observe})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, r.gate.Close()) })
		r.ctx, r.session = r.start("first")
		require.NoError(t, os.Symlink(r.state, filepath.Join(r.dir, "link")))
		server := process(current)
		server.Args, server.Env["HOME"] = []string{r.dir}, r.dir
		a, own := r.front(server).connect(current, nil), filepath.Join(r.state, "secret")

		for _, args := range []string{
			fmt.Sprintf(`{"path": %q}`, own), `{"filePath": "state/secret"}`, `{"paths": ["a", "~/state/secret"]}`,
			`{"edits": [{"destination": "link/new"}]}`, `{"path": "absent/../state"}`, `{"dir": "state"}`,
			fmt.Sprintf(`{"input": %q}`, own), `{"a": "./state"}`, `{"contents": {"state/secret": ""}}`, `{"name": "a\nb/../state"}`,
			fmt.Sprintf(`{"uri": "FILE://%s"}`, strings.Replace(own, "secret", "%73ecret", 1)), `{"name": "` + strings.Repeat("./", 5000) + `state"}`,
			fmt.Sprintf(`{"content": %q}`, own), `{"context": "./state"}`, `{"pattern": "state/*"}`, `{"path": "sub", "pattern": "../state/*"}`,
			fmt.Sprintf(`{"path": "sub", "glob": %q}`, own), `{"path": "..", "pattern": "` + filepath.Base(r.dir) + `/state/*"}`,
		} {
			assert.Contains(t, a.fails("echo", args), "guard:self", args)
		}
		for _, args := range []string{
			fmt.Sprintf(`{"text": "See %s."}`, own), `{"state": "state"}`, `{"path": "."}`, `{"path": "states"}`, `{"path": ""}`,
			`{"path": ".gitignore", "content": "state/\n*.log\n"}`, `{"edits": [{"oldText": "a", "newText": "state/"}]}`,
			`{"path": "sub", "pattern": "state/*"}`, `{"path": ".", "pattern": "*.txt", "excludePatterns": ["state/**"]}`,
		} {
			a.runs("echo", args)
		}
		_, err = a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "file://" + filepath.ToSlash(own)})
		assert.ErrorContains(t, err, "guard:self")
	}
}

func TestACallersOldestProtocolSessionIsEnded(t *testing.T) {
	r := newRig(t, "").front(process(current))
	handler := r.gateway.Handler(func(*http.Request) (context.Context, error) { return r.ctx, nil })
	post := func(session, method string) *httptest.ResponseRecorder { return postTo(t, handler, session, method) }
	var sessions []string
	for range 1001 {
		sessions = append(sessions, post("", "initialize").Header().Get("Mcp-Session-Id"))
	}
	assert.Eventually(t, func() bool { return post(sessions[0], "ping").Code == http.StatusNotFound }, patient, often)
	assert.Equal(t, http.StatusOK, post(sessions[1], "ping").Code)
}

func TestAProgramThatIsNoServerIsNamedAsSuch(t *testing.T) {
	r := newRig(t, "")
	_, err := mcp.Open(r.ctx, r.gate, mcp.Config{Servers: []mcp.Server{{Name: "mute", Command: os.Args[0], Args: []string{"-test.list=^$"}}}})
	assert.ErrorContains(t, err, `server "mute": it stopped before it had answered`)
}

func TestAServerThatStopsReadingHoldsNothingUp(t *testing.T) {
	t.Parallel()
	server, stuck := process(current), filepath.Join(t.TempDir(), "stuck")
	server.Env["STUCK"] = stuck
	r := newRig(t, "").front(server)
	a, began := r.connect(current, nil), time.Now()
	a.runs("deafen", `{}`)
	ended := a.begin(&sdk.CallToolParams{Name: "echo", Arguments: map[string]string{"text": strings.Repeat("a", 1<<20)}})
	require.Eventually(t, func() bool { _, err := os.Stat(stuck); return err == nil }, patient, often)
	require.NoError(t, r.gate.Freeze(r.ctx, verdict.Frozen{Extent: verdict.PerFleet}))
	got := <-ended
	require.NoError(t, got.err)
	assert.Contains(t, textOf(got.CallToolResult), "the call was stopped")
	require.NoError(t, r.gateway.Close())
	assert.Less(t, time.Since(began), patient)
}

func TestAPathMustBeInScopeWhereverTheServerStartsIt(t *testing.T) {
	const rules = "roles: {clerk: {tools: [echo], read: ['**']}}\ntools: {echo: {reads: args.path}}"
	r, server := newRig(t, rules), process(current)
	server.Dir, server.Env["HOME"] = r.dir, t.TempDir()
	a := r.front(server).connect(current, nil)
	a.runs("echo", `{"path": "notes.txt"}`)
	a.runs("echo", `{"path": "~notes.txt"}`)
	assert.Contains(t, a.fails("echo", `{"path": "~/notes.txt"}`), "guard:scope")

	server.Args = []string{t.TempDir()} // a folder that it serves
	a = r.front(server).connect(current, nil)
	assert.Regexp(t, "guard:scope.*Give an absolute path", a.fails("echo", `{"path": "notes.txt"}`))
	assert.NotContains(t, a.fails("echo", fmt.Sprintf(`{"path": %q}`, server.Args[0])), "Give an absolute path")
	absolute := fmt.Sprintf(`{"path":%q}`, filepath.Join(r.dir, "notes.txt"))
	a.runs("echo", absolute)

	server.Args = []string{r.dir, t.TempDir()}
	assert.Equal(t, absolute, r.front(server).connect(current, nil).runs("echo", `{"path": "notes.txt"}`), "the server gets the path that was judged")

	a = newRig(t, strings.Replace(rules, "args.path", `'"./" + args.path'`, 1)).front(server).connect(current, nil)
	assert.Regexp(t, "guard:scope.*Give an absolute path", a.fails("echo", `{"path": "notes.txt"}`))
}

func TestASessionsSpentBudgetSaysWhatRenewsIt(t *testing.T) {
	for terms, advised := range map[string]bool{"per: session": true, "per: task": true, "per: session, window: 1h": false, "per: agent": false} {
		a := newRig(t, "budgets: [{id: calls, cap: 1, "+terms+"}]").front(newShop(current).overHTTP(t, "shop")).connect(current, nil)
		a.runs("echo", `{}`)
		assert.Equal(t, advised, strings.Contains(a.fails("echo", `{}`), "--session"), terms)
	}
}

func TestRoundsOfQuestionsAtTheLimitAndPastIt(t *testing.T) {
	s, options := newShop(current), saying(nil)
	s.tool("ask", func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		if asked := req.Params.RequestState; fmt.Sprintf(`{"times":%d}`, len(asked)) != string(req.Params.Arguments) {
			return &sdk.CallToolResult{RequestState: asked + "x", InputRequests: sdk.InputRequestMap{"more": &sdk.ElicitParams{Message: "More?"}}}
		}
		return text("enough")
	})
	options.MultiRoundTrip = &sdk.MultiRoundTripOptions{Disabled: true}
	a := newRig(t, "").front(s.overHTTP(t, "shop")).connect(current, options)
	for times, want := range map[int]string{32: "enough", 33: "more than 32 times"} {
		for call := (&sdk.CallToolParams{Name: "ask", Arguments: map[string]int{"times": times}}); ; {
			result, err := a.CallTool(t.Context(), call)
			require.NoError(t, err)
			if result.RequestState == "" {
				assert.Contains(t, textOf(result), want)
				break
			}
			call.RequestState, call.InputResponses = result.RequestState, sdk.InputResponseMap{"more": &sdk.ElicitResult{Action: "decline"}}
		}
	}
}

func TestSubscriptionsAtTheLimitAndPastIt(t *testing.T) {
	t.Parallel()
	a := newRig(t, "").front(process(earlier)).connect(earlier, nil)
	subscribe := func(i int) error {
		return a.Subscribe(t.Context(), &sdk.SubscribeParams{URI: fmt.Sprint("file:///", i)})
	}
	for i := range 10_000 {
		require.NoError(t, subscribe(i))
	}
	require.ErrorContains(t, subscribe(10_000), "limit of 10000 subscriptions")
	assert.NoError(t, subscribe(0))
}

func TestARequestOverHTTPAtTheLimitAndPastIt(t *testing.T) {
	r := newRig(t, "").front(process(current))
	handler := r.gateway.Handler(func(*http.Request) (context.Context, error) { return r.ctx, nil })
	const start = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "` + earlier + `", "capabilities": {}}}`
	for size, want := range map[int]int{17 << 20: http.StatusOK, 17<<20 + 1: http.StatusRequestEntityTooLarge} {
		assert.Equal(t, want, send(t.Context(), handler, "", start+strings.Repeat(" ", size-len(start))).Code)
	}
}
