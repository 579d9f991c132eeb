//go:build unix

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/enforce/server"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An office is a desk with every way in to its gate. All of it ends with its test.
type office struct {
	*desk
	outside *httptest.Server // a web site, and an MCP server at /mcp
	client  *http.Client     // through the gate
	gateway *mcp.Gateway
	api     string
}

func openOffice(t *testing.T) *office {
	upstream := sdk.NewServer(&sdk.Implementation{Name: "crm"}, nil)
	sdk.AddTool(upstream, &sdk.Tool{Name: "read_order"}, func(_ context.Context, _ *sdk.CallToolRequest, c call) (*sdk.CallToolResult, call, error) {
		return nil, c, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return upstream }, nil))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, strings.Repeat(r.URL.Path, 100)) })
	o := &office{desk: deskIn(t, t.TempDir()), outside: httptest.NewServer(mux)}
	t.Cleanup(o.outside.Close)

	o.config.Policy, o.config.Root, o.config.Unconfined = o.policy(t, "first"), t.TempDir(), runtime.GOOS != "linux"
	require.NoError(t, o.open())
	t.Cleanup(func() { assert.NoError(t, o.gate.Close()) })
	o.client = &http.Client{Transport: o.gate.Transport(nil)}

	var err error
	servers := mcp.Config{Servers: []mcp.Server{{Name: "crm", URL: o.outside.URL + "/mcp"}}}
	o.gateway, err = mcp.Open(t.Context(), o.gate, servers)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, o.gateway.Close()) })

	api, err := server.Listen(t.Context(), o.gate, server.Config{Address: "127.0.0.1:0", MCP: &servers, MaxSessions: 16})
	require.NoError(t, err)
	o.api = api.URL()
	served := make(chan error)
	go func() { served <- api.Serve(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return o
}

func (o *office) policy(t *testing.T, version string) *policy.Policy {
	source, err := os.ReadFile("testdata/soak.yaml")
	require.NoError(t, err)
	p, err := policy.Compile([]byte(strings.NewReplacer("$HOST", o.outside.Listener.Addr().String(), "$VERSION", version).Replace(string(source))))
	require.NoError(t, err)
	return p
}

// errands each run in the context of a new session of that name.
var errands = map[string]func(ctx context.Context, t *testing.T, o *office, name string){
	"tool": func(ctx context.Context, t *testing.T, o *office, name string) {
		out, err := enforce.Tool(o.gate, "read_text", func(_ context.Context, c call) (string, error) { return c.Text, nil })(ctx, call{Text: name})
		require.NoError(t, err)
		require.Equal(t, name, out)
	},
	"transport": func(ctx context.Context, t *testing.T, o *office, name string) {
		for _, read := range []int64{1 << 20, 1} { // the second reply is left unread
			req, err := http.NewRequestWithContext(ctx, http.MethodGet, o.outside.URL+"/"+name, nil)
			require.NoError(t, err)
			resp, err := o.client.Do(req)
			require.NoError(t, err)
			_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, read))
			require.NoError(t, errors.Join(err, resp.Body.Close()))
		}
	},
	"command": func(ctx context.Context, t *testing.T, o *office, name string) {
		out, err := o.gate.Command(ctx, "echo", name).Output()
		require.NoError(t, err)
		require.Equal(t, name+"\n", string(out))
	},
	"files": func(ctx context.Context, t *testing.T, o *office, name string) {
		files := o.gate.FS(ctx)
		require.NoError(t, errors.Join(files.MkdirAll("out"), files.WriteFile("out/"+name, []byte(name), 0o600)))
		text, err := fs.ReadFile(files, "out/"+name)
		require.NoError(t, errors.Join(err, files.Remove("out/"+name)))
		require.Equal(t, name, string(text))
	},
	"gateway": func(ctx context.Context, t *testing.T, o *office, name string) {
		near, far := sdk.NewInMemoryTransports()
		served := make(chan error, 1)
		go func() { served <- o.gateway.Serve(ctx, far) }()
		callOver(t, near, name)
		require.NoError(t, <-served)
	},
	"gateway over HTTP": func(ctx context.Context, t *testing.T, o *office, name string) {
		key := o.issue(t, name, true)
		callOver(t, &sdk.StreamableClientTransport{Endpoint: o.api + "/mcp", HTTPClient: &http.Client{Transport: key}}, name)
		require.NoError(t, server.Revoke(ctx, o.gate, string(key)))
	},
	"query API": func(ctx context.Context, t *testing.T, o *office, name string) {
		key := o.issue(t, name, false)
		asked := key.post(t, o.api+"/access/v1/evaluation", `{"subject":{"type":"agent","id":"api-%s"},"action":{"name":"call"},"resource":{"type":"tool","id":"search"}}`, name)
		require.Equal(t, true, asked["decision"])
		bound := key.post(t, o.api+"/v1/decisions", `{"tool":"read_text","args":{}}`)
		require.NotContains(t, key.post(t, o.api+"/v1/acknowledgements", `{"id":%q,"applied":"allow","args":{},"result":%q}`, bound["id"], name), "problem")
		require.NoError(t, server.Revoke(ctx, o.gate, string(key)))
	},
	"a wait that is given up": func(ctx context.Context, t *testing.T, o *office, name string) {
		ctx, cancel := context.WithTimeout(enforce.WaitForApproval(ctx), 20*time.Millisecond)
		defer cancel()
		require.Error(t, o.do(ctx, name, "wire", call{Order: name}))
	},
	"freeze": func(ctx context.Context, t *testing.T, o *office, name string) {
		require.Error(t, o.do(ctx, name, "wipe", call{}))
		require.NoError(t, o.gate.Unfreeze(ctx, verdict.PerSession, name, nil))
	},
	"policy swap": func(ctx context.Context, t *testing.T, o *office, name string) {
		require.NoError(t, o.gate.SetPolicy(ctx, o.policy(t, name)))
	},
}

func callOver(t *testing.T, transport sdk.Transport, order string) {
	session, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
	require.NoError(t, err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "read_order", Arguments: call{Order: order}})
	require.NoError(t, err)
	require.Equal(t, map[string]any{"order": order}, result.StructuredContent)
}

// A bearer sends requests with its credential.
type bearer string

func (o *office) issue(t *testing.T, name string, forMCP bool) bearer {
	secret, err := server.Issue(t.Context(), o.gate, server.Credential{Agent: verdict.Agent{ID: "api-" + name, Role: "support"}, MCP: forMCP})
	require.NoError(t, err)
	return bearer(secret)
}

func (b bearer) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(req)
}

func (b bearer) post(t *testing.T, url, format string, args ...any) (answer map[string]any) {
	resp, err := (&http.Client{Transport: b}).Post(url, "application/json", strings.NewReader(fmt.Sprintf(format, args...)))
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, errors.Join(err, json.Unmarshal(body, &answer)), "%s", body)
	return answer
}
