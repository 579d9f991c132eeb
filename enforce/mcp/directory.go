package mcp

import (
	"fmt"
	"reflect"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/yosida95/uritemplate/v3"
)

// A directory is what all servers offer, by the names that agents see. Of two
// servers with one URI the first has it. A directory never changes.
type directory struct {
	tools     map[string]entry[sdk.Tool]
	prompts   map[string]entry[sdk.Prompt]
	resources map[string]entry[sdk.Resource]
	templates map[string]entry[sdk.ResourceTemplate]
}

type entry[T any] struct {
	shown *T
	from  *upstream
	name  string // the server's own
}

// anyResource is a template that is never listed. It takes the URIs that match
// no other, such as those that a tool's result links to.
const anyResource = "{+stilegate}"

// withheldMark stands in for the description of a tool or prompt that is not listed.
const withheldMark = "\x00withheld"

// publish makes the front server match the offers. It tells clients of what has changed.
func (g *Gateway) publish() {
	g.publishing.Lock()
	defer g.publishing.Unlock()
	if g.front == nil {
		return
	}
	next := &directory{map[string]entry[sdk.Tool]{}, map[string]entry[sdk.Prompt]{}, map[string]entry[sdk.Resource]{}, map[string]entry[sdk.ResourceTemplate]{}}
	for _, u := range slices.Backward(g.upstreams) {
		next.add(u)
	}
	g.mirrorAll(g.published.Swap(next), next)
}

// announce passes on a server's word that lists have changed, even if they look
// the same. The SDK tells clients only when something is added, so one entry is added again.
func (g *Gateway) announce(which lists) {
	g.publishing.Lock()
	defer g.publishing.Unlock()
	if g.front == nil {
		return
	}
	all, again := g.published.Load(), new(directory)
	if which&toolList != 0 {
		again.tools = oneOf(all.tools)
	}
	if which&promptList != 0 {
		again.prompts = oneOf(all.prompts)
	}
	if which&resourceList != 0 {
		again.templates = oneOf(all.templates)
	}
	g.mirrorAll(new(directory), again)
}

func oneOf[E any](all map[string]E) map[string]E {
	for name, e := range all {
		return map[string]E{name: e}
	}
	return nil
}

func (g *Gateway) mirrorAll(old, next *directory) {
	mirror(old.tools, next.tools, g.front.RemoveTools, func(t *sdk.Tool) { g.front.AddTool(t, g.callTool) })
	mirror(old.prompts, next.prompts, g.front.RemovePrompts, func(p *sdk.Prompt) { g.front.AddPrompt(p, g.getPrompt) })
	mirror(old.resources, next.resources, g.front.RemoveResources, func(r *sdk.Resource) { g.front.AddResource(r, g.readResource) })
	mirror(old.templates, next.templates, g.front.RemoveResourceTemplates, func(t *sdk.ResourceTemplate) { g.front.AddResourceTemplate(t, g.readResource) })
}

func (d *directory) add(u *upstream) {
	offer := u.offer.Load()
	for name, t := range offer.tools {
		shown := *t.Tool
		if t.withheld != nil {
			shown = sdk.Tool{Description: withheldMark, InputSchema: map[string]any{"type": "object"}}
		}
		shown.Name = u.shownAs(name)
		if _, taken := offer.tools[shown.Name]; taken && shown.Name != name && len(u.gateway.upstreams) == 1 {
			continue
		}
		d.tools[shown.Name] = entry[sdk.Tool]{&shown, u, name}
	}
	for _, p := range offer.prompts {
		shown := *p.Prompt
		if p.withheld != nil {
			shown = sdk.Prompt{Description: withheldMark}
		}
		shown.Name = u.shownAs(p.Name)
		d.prompts[shown.Name] = entry[sdk.Prompt]{&shown, u, p.Name}
	}
	for _, r := range offer.resources {
		d.resources[r.URI] = entry[sdk.Resource]{r, u, r.URI}
	}
	for _, t := range offer.templates {
		d.templates[t.URITemplate] = entry[sdk.ResourceTemplate]{t, u, t.URITemplate}
	}
	if offer.hasResources {
		d.templates[anyResource] = entry[sdk.ResourceTemplate]{&sdk.ResourceTemplate{URITemplate: anyResource}, u, anyResource}
	}
}

func mirror[T any](old, next map[string]entry[T], remove func(...string), add func(*T)) {
	for name := range old {
		if _, stays := next[name]; !stays {
			remove(name)
		}
	}
	for name, e := range next {
		if reflect.DeepEqual(old[name].shown, e.shown) {
			continue
		}
		func() {
			defer func() { // the SDK panics at a malformed name, URI or schema
				if p := recover(); p != nil {
					remove(name)
					e.from.warnOnce("an MCP server lists something malformed, which is left out", name, fmt.Errorf("%v", p))
				}
			}()
			add(e.shown)
		}()
	}
}

// owner returns the server that a URI or URI template belongs to, or nil.
func (g *Gateway) owner(uri string) *upstream {
	var able []*upstream
	for _, u := range g.upstreams {
		if u.offer.Load().hasResources {
			able = append(able, u)
		}
	}
	if len(able) == 1 {
		return able[0]
	}
	if e, listed := g.published.Load().resources[uri]; listed {
		return e.from
	}
	for _, u := range able {
		for _, t := range u.offer.Load().templates {
			if pattern, err := uritemplate.New(t.URITemplate); t.URITemplate == uri || err == nil && pattern.Regexp().MatchString(uri) {
				return u
			}
		}
	}
	return nil
}
