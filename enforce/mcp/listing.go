package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"github.com/stilegate/stilegate/enforce"
)

// private keeps a shared cache from giving one agent what was meant for another,
// and any cache from answering in the gate's place.
var private = sdk.Cacheable{CacheScope: "private"}

// narrow takes out of a list what is outside the session's scope. The session may be nil.
func narrow(s *enforce.Session, list sdk.Result) {
	outside := func(tool string) bool { return s == nil || !s.Reaches(tool) }
	switch list := list.(type) {
	case *sdk.ListToolsResult:
		list.Cacheable = private
		list.Tools = slices.DeleteFunc(list.Tools, func(t *sdk.Tool) bool { return t.Description == withheldMark || outside(t.Name) })
	case *sdk.ListPromptsResult:
		if list.Cacheable = private; outside(toolGetPrompt) {
			list.Prompts, list.NextCursor = []*sdk.Prompt{}, ""
		}
		list.Prompts = slices.DeleteFunc(list.Prompts, func(p *sdk.Prompt) bool { return p.Description == withheldMark })
	case *sdk.ListResourcesResult:
		if list.Cacheable = private; outside(toolReadResource) {
			list.Resources, list.NextCursor = []*sdk.Resource{}, ""
		}
	case *sdk.ListResourceTemplatesResult:
		if list.Cacheable = private; outside(toolReadResource) {
			list.ResourceTemplates, list.NextCursor = []*sdk.ResourceTemplate{}, ""
		}
		list.ResourceTemplates = slices.DeleteFunc(list.ResourceTemplates, func(t *sdk.ResourceTemplate) bool { return t.URITemplate == anyResource })
	}
}

var listsOf = map[string]lists{
	"tools/list": toolList, "prompts/list": promptList, "resources/list": resourceList, "resources/templates/list": resourceList,
}

// receive finds each request's session. A list is first read anew, since not
// every server says when it changes.
func (g *Gateway) receive(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		growStack(0)
		if ctx = callerOf(ctx, req); method == "initialize" {
			g.clients.admit(req)
		}
		which, isList := listsOf[method]
		if isList && cursorOf(req) == "" {
			g.refreshAll(ctx, which)
		}
		result, err := next(ctx, method, req)
		if err != nil {
			return result, err
		}
		switch greeting := result.(type) {
		case *sdk.InitializeResult:
			greeting.Instructions = g.instructions()
		case *sdk.DiscoverResult:
			greeting.Instructions = g.instructions()
		}
		if isList {
			narrow(g.gate.Session(ctx), result)
		}
		return result, nil
	}
}

func (g *Gateway) instructions() (all string) {
	for _, u := range g.upstreams {
		all = strings.TrimSpace(all + "\n\n" + u.offer.Load().instructions)
	}
	return all
}

func cursorOf(req sdk.Request) string {
	var page struct{ Cursor string }
	text, _ := json.Marshal(req.GetParams()) // it was JSON
	_ = json.Unmarshal(text, &page)
	return page.Cursor
}

// growStack saves a tenth of a call's time. The SDK gives each request a new
// goroutine, whose stack would otherwise be copied twice when it is deep.
//
//go:noinline
func growStack(at int) byte {
	var room [16 << 10]byte
	return room[at]
}

// refreshAll waits only briefly: a slow server's news comes as a list change.
func (g *Gateway) refreshAll(ctx context.Context, which lists) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var turns []<-chan singleflight.Result
	for _, u := range g.upstreams {
		if l := u.live(); l != nil {
			turns = append(turns, u.refreshing.DoChan(fmt.Sprint(which), func() (any, error) {
				u.refresh(g.alive, l, which)
				return nil, nil
			}))
		}
	}
	for _, turn := range turns {
		select {
		case <-turn:
		case <-ctx.Done():
		}
	}
}
