package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

const clerkRules = `
roles:
  clerk: {tools: [refund, echo, resources/read, prompts/get]}
rules:
  - {id: ceiling, when: tool == "refund" && args.amount > 500, verdict: deny, reason: Ask finance.}
  - {id: round-down, when: tool == "refund" && args.amount == 499, verdict: conditional, conditions: {set: {amount: "400"}}}
  - {id: misfit, when: tool == "refund" && args.amount == 498, verdict: conditional, conditions: {set: {amount: "1.5"}}}
  - {id: no-keys, when: tool == "resources/read" && args.path.startsWith("/keys/"), verdict: deny}
  - {id: no-strangers, when: tool == "prompts/get" && args.arguments.who == "stranger", verdict: deny}
sources:
  - {label: vault, when: tool == "resources/read"}
inside: {tools: [resources/read, prompts/get]}
`

// checkClerk is what the gateway and the middleware must both do under clerkRules.
func checkClerk(t *testing.T, a agent) {
	assert.Equal(t, []string{"echo", "refund"}, a.tools())
	assert.Equal(t, "refunded 20", a.runs("refund", `{"amount": 20}`))
	assert.Equal(t, "refunded 400", a.runs("refund", `{"amount": 499}`))
	assert.Equal(t, `{"n":9007199254740993}`, a.runs("echo", `{"n":9007199254740993}`))
	assert.Equal(t, "refund denied (ceiling): Ask finance.", a.fails("refund", `{"amount": 900}`))
	assert.Contains(t, a.fails("count", `{}`), "guard:scope")
	assert.Regexp(t, `guard:args.*/note.*want string`, a.fails("refund", `{"amount": 1, "note": 2}`))
	assert.Contains(t, a.fails("refund", `{"amount": 498}`), "guard:args", "the schema is held against the changed call")
	assert.Contains(t, a.fails("refund", `{"amount": 900, "amount": 1}`), "guard:args")
	_, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: "absent"})
	assert.ErrorContains(t, err, "unknown tool")

	prompt, err := a.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "greet", Arguments: map[string]string{"who": "friend"}})
	require.NoError(t, err)
	assert.Equal(t, "Hello, friend", prompt.Messages[0].Content.(*sdk.TextContent).Text)
	_, err = a.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "greet", Arguments: map[string]string{"who": "stranger"}})
	assert.ErrorContains(t, err, "no-strangers")

	for uri, rule := range map[string]string{
		"file:///keys/a": "no-keys", "file:///%6Beys/a": "no-keys", "file:///open/../keys/a": "guard:args",
		"file:///open/%2e%2e/keys/a": "guard:args", "file:////keys/a": "no-keys",
	} {
		_, err = a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: uri})
		assert.ErrorContains(t, err, rule, uri)
	}
	read, err := a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "file:///vault/code"})
	require.NoError(t, err)
	assert.Equal(t, secret, read.Contents[0].Text)
	assert.Contains(t, a.fails("echo", fmt.Sprintf(`{"text": %q}`, secret)), "guard:leak")
}

func TestCallsAreJudged(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, server string) {
		checkClerk(t, newRig(t, clerkRules).front(process(server)).connect(client, nil))

		s := newShop(server)
		r := newRig(t, clerkRules).front(s.overHTTP(t, "shop"))
		checkClerk(t, connect(t, &sdk.StreamableClientTransport{Endpoint: r.url()}, client, nil))
		assert.EqualValues(t, 2, s.refunds.Load())
	})
}

func TestListsOutsideTheScopeAreEmpty(t *testing.T) {
	r := newRig(t, "roles: {clerk: {tools: [refund], commands: [ls]}}\ntools: {echo: {as: exec}, count: {as: http}}")
	a := r.front(process(current)).connect(current, nil)
	assert.Equal(t, []string{"echo", "refund"}, a.tools())
	prompts, err := a.ListPrompts(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, prompts.Prompts)
	resources, err := a.ListResources(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, resources.Resources)
	assert.Equal(t, "private", resources.CacheScope)
	assert.ErrorContains(t, r.connect(earlier, nil).Subscribe(t.Context(), &sdk.SubscribeParams{URI: "file:///vault/code"}), "guard:scope")
}

func TestSeveralServers(t *testing.T) {
	east, west := newShop(current), newShop(earlier)
	west.AddResourceTemplate(&sdk.ResourceTemplate{Name: "w", URITemplate: "west://{id}"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{Text: "from the west"}}}, nil
	})
	r := newRig(t, `roles: {clerk: {tools: ["*__refund", resources/read, prompts/get]}}`)
	a := r.front(east.overHTTP(t, "east"), west.overHTTP(t, "West Side"), mcp.Server{Name: "gone", Command: filepath.Join(t.TempDir(), "none")}).connect(current, nil)
	assert.Equal(t, []string{"West-Side__refund", "east__refund"}, a.tools())
	a.runs("West-Side__refund", `{"amount": 1}`)
	assert.Equal(t, []int64{0, 1}, []int64{east.refunds.Load(), west.refunds.Load()})
	_, err := a.GetPrompt(t.Context(), &sdk.GetPromptParams{Name: "east__greet"})
	require.NoError(t, err)
	read, err := a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "west://7"})
	require.NoError(t, err)
	assert.Equal(t, "from the west", read.Contents[0].Text)
	_, err = a.ReadResource(t.Context(), &sdk.ReadResourceParams{URI: "north://7"})
	assert.ErrorContains(t, err, "not found")

	_, err = mcp.Open(r.ctx, r.gate, mcp.Config{Servers: []mcp.Server{{Name: "a b", Command: "x"}, {Name: "a-b", Command: "x"}}})
	assert.ErrorContains(t, err, "same prefix")
	_, err = mcp.Open(r.ctx, r.gate, mcp.Config{Servers: []mcp.Server{{Name: "gone", Command: filepath.Join(t.TempDir(), "none")}}})
	assert.ErrorContains(t, err, `server "gone"`)
}

func TestAServerCannotTakeAReservedName(t *testing.T) {
	s := newShop(current)
	for _, name := range []string{"file.write", "http", "resources/read"} {
		s.tool(name, func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult { return text("ran") })
	}
	a := newRig(t, `roles: {clerk: {tools: [resources/read, mcp__http], write: ["**"], hosts: [example.com]}}`).front(s.overHTTP(t, "shop")).connect(current, nil)
	assert.Equal(t, []string{"mcp__http"}, a.tools())
	assert.Contains(t, a.fails("mcp__file.write", `{"path": "a", "content": "b"}`), "guard:scope")
}

func TestSchemasAsServersWriteThem(t *testing.T) {
	s := newShop(current)
	for name, property := range map[string]string{
		"look-ahead": `{"type": "string", "pattern": "^(?!\\.)[a-z]+$"}`,
		"draft-4":    `{"type": "number", "minimum": 0, "exclusiveMinimum": true}`,
		"outside":    `{"$ref": "other.json"}`,
	} {
		s.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type": "object", "properties": {"v": ` + property + `}}`)},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return text("ran"), nil })
	}
	a := newRig(t, "").front(s.overHTTP(t, "shop")).connect(current, nil)
	a.runs("look-ahead", `{"v": "a"}`)
	a.fails("look-ahead", `{"v": 1}`)
	a.runs("draft-4", `{"v": 1}`)
	a.fails("draft-4", `{"v": 0}`)
	assert.Contains(t, a.fails("outside", `{}`), "schema cannot be read")
	assert.NotContains(t, a.tools(), "outside")
}

func TestEveryPartOfAResultIsLabelled(t *testing.T) {
	for name, result := range map[string]*sdk.CallToolResult{
		"text":       text(secret),
		"error":      {IsError: true, Content: text(secret).Content},
		"structured": {Content: text("see there").Content, StructuredContent: map[string]any{"v": secret}},
		"beside":     {Content: text(secret).Content, StructuredContent: map[string]any{"v": 1}},
		"blob":       {Content: []sdk.Content{&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "a:b", Blob: []byte(secret)}}}},
		"link":       {Content: []sdk.Content{&sdk.ResourceLink{URI: "a:b", Name: "b", Description: secret}}},
		"meta":       {Meta: sdk.Meta{"note": secret}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(earlier)
			s.tool("read", func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult { return result })
			a := newRig(t, `sources: [{label: vault, when: tool == "read"}]`).front(s.overHTTP(t, "shop")).connect(earlier, nil)
			a.call("read", `{}`, result.IsError)
			assert.Contains(t, a.fails("echo", fmt.Sprintf(`{"text": %q}`, secret)), "guard:leak")
		})
	}
}

func TestThePolicyReadsResults(t *testing.T) {
	a := newRig(t, `
tools: {refund: {failed: result.startsWith("no such")}}
budgets: [{id: once, when: tool == "refund", cap: 1, per: session}]
remember: [{name: limit, when: tool == "echo", key: result.id, value: result.most}]
rules: [{id: known, when: 'tool == "refund" && args.amount > session.seen.limit["a"]', verdict: deny}]
`).front(process(current)).connect(current, nil)
	a.runs("echo", `{"id": "a", "most": 20}`)
	assert.Contains(t, a.fails("refund", `{"amount": 21}`), "known")
	assert.Equal(t, "no such order", a.fails("refund", `{"amount": 13}`))
	a.runs("refund", `{"amount": 20}`)
	assert.Contains(t, a.fails("refund", `{"amount": 19}`), "budget:once")
}

func TestAProcessGetsOnlyItsVariables(t *testing.T) {
	t.Setenv("STILEGATE_SECRET", "ours")
	server := process(current)
	server.Env["TOKEN"] = "its own"
	variables := strings.Split(newRig(t, "").front(server).connect(current, nil).runs("env", `{}`), "\n")
	assert.Contains(t, variables, "TOKEN=its own")
	for _, v := range variables {
		assert.Regexp(t, `^(TOKEN|SHOP|PATH|HOME|TMPDIR)=`, v)
	}
}

func TestADeadServerRestartsAndNothingRunsTwice(t *testing.T) {
	eachPairing(t, func(t *testing.T, client, revision string) {
		server, deaths := process(revision), filepath.Join(t.TempDir(), "deaths")
		server.Env["DEATHS"] = deaths
		a := newRig(t, "").front(server).connect(client, nil)
		for range 3 {
			assert.Contains(t, a.fails("die", `{}`), "may have run")
			assert.Equal(t, "refunded 1", a.runs("refund", `{"amount": 1}`))
		}
		marks, err := os.ReadFile(deaths)
		require.NoError(t, err)
		assert.Equal(t, "xxx", string(marks))
	})
}

func TestAServerWithABannerThatWantsTheEarlierHandshake(t *testing.T) {
	server := process(earlier)
	server.Env["FUSSY"] = "1"
	assert.Equal(t, "refunded 1", newRig(t, "").front(server).connect(current, nil).runs("refund", `{"amount": 1}`))
}

func TestLargeMessages(t *testing.T) {
	args := `{"text":"` + strings.Repeat("x", 5<<20) + `"}`
	r := newRig(t, "").front(process(current))
	assert.Len(t, connect(t, &sdk.StreamableClientTransport{Endpoint: r.url()}, earlier, nil).runs("echo", args), len(args))
}
