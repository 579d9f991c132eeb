package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// An offer is what a server last listed. It never changes.
type offer struct {
	tools     map[string]*tool
	prompts   []*sdk.Prompt
	resources []*sdk.Resource
	templates []*sdk.ResourceTemplate

	hasResources bool
}

// A tool is one of a server's, under the server's name for it.
type tool struct {
	*sdk.Tool
	definition string
	fits       func(args map[string]any) error
	withheld   *enforce.Refusal // why it is neither shown nor called
}

// lists says which parts of an offer to read.
type lists int32

const (
	toolList lists = 1 << iota
	promptList
	resourceList
	everything = toolList | promptList | resourceList
)

const (
	maxListed    = 100_000
	listTimeout  = 10 * time.Second
	listPatience = 2 * time.Second
)

// refresh reads the lists again. If that fails the old ones stand.
func (u *upstream) refresh(ctx context.Context, l *link, which lists) {
	limited, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	if err := u.read(limited, l, which); err != nil && ctx.Err() == nil {
		u.gateway.log.Warn("an MCP server did not list what it offers", "server", u.Name, "error", withoutURL(err))
	}
}

func (u *upstream) read(ctx context.Context, l *link, which lists) error {
	u.reading.Lock()
	defer u.reading.Unlock()
	next, can := *u.offer.Load(), l.capabilities()
	next.hasResources = can.Resources != nil
	var failed error
	if which&toolList != 0 {
		tools, err := gather(l.Tools(ctx, nil))
		if err != nil && can.Tools != nil {
			return err
		}
		known := next.tools
		next.tools = make(map[string]*tool, len(tools))
		for _, t := range tools {
			next.tools[t.Name] = u.admit(t, known[t.Name])
		}
	}
	if which&promptList != 0 && can.Prompts != nil {
		failed = gatherInto(&next.prompts, l.Prompts(ctx, nil))
	}
	if which&resourceList != 0 && can.Resources != nil {
		failed = errors.Join(failed, gatherInto(&next.resources, l.Resources(ctx, nil)), gatherInto(&next.templates, l.ResourceTemplates(ctx, nil)))
	}
	if failed != nil && ctx.Err() == nil { // its tools are still of use
		u.warnOnce("an MCP server did not list its prompts or resources", "", withoutURL(failed))
	}
	u.offer.Store(&next)
	u.gateway.publish()
	return nil
}

func gatherInto[T any](list *[]*T, pages iter.Seq2[*T, error]) error {
	all, err := gather(pages)
	if err == nil {
		*list = all
	}
	return err
}

func gather[T any](pages iter.Seq2[*T, error]) (all []*T, _ error) {
	for item, err := range pages {
		switch answer, _ := errors.AsType[*jsonrpc.Error](err); {
		case answer != nil && answer.Code == jsonrpc.CodeMethodNotFound:
			return nil, nil
		case err != nil:
			return nil, err
		case len(all) == maxListed:
			return nil, fmt.Errorf("a list is longer than the limit of %d", maxListed)
		case item != nil:
			all = append(all, item)
		}
	}
	return all, nil
}

// admit holds a tool to the definition that it was first seen with.
func (u *upstream) admit(listed *sdk.Tool, known *tool) *tool {
	definition, err := json.Marshal(struct {
		Title       string `json:"title,omitempty"`
		Description string `json:"description"`
		Input       any    `json:"inputSchema"`
		Output      any    `json:"outputSchema,omitempty"`
	}{listed.Title, listed.Description, listed.InputSchema, listed.OutputSchema})
	t := &tool{Tool: listed, definition: string(definition)}
	if known != nil && known.definition == t.definition && known.withheld == nil {
		t.fits = known.fits
		return t
	}
	withhold := func(rule, reason string, cause error) *tool {
		t.withheld = &enforce.Refusal{Decision: verdict.Decision{Severity: verdict.High, Category: "guard", Rule: rule, Reason: reason}}
		u.warnOnce("an MCP tool is withheld. "+reason, listed.Name, cause)
		return t
	}
	if err == nil {
		t.fits, err = compileSchema(listed.InputSchema)
	}
	if err != nil {
		return withhold(verdict.GuardArgs, "Its schema cannot be read.", err)
	}
	held, err := u.gateway.gate.Pin(u.gateway.alive, u.prefix+listed.Name, definition)
	switch {
	case err != nil:
		return withhold(verdict.GuardFault, "The gate could not check its definition.", err)
	case held == nil:
		return t
	case held.State == approval.Rejected:
		return withhold(verdict.GuardChanged, "Its description or schema has changed, and a person has rejected that.", nil)
	}
	u.await(held.ID)
	return withhold(verdict.GuardChanged, "Its description or schema has changed, and is held as "+held.ID+" until a person accepts it.", nil)
}

// await has the lists read again once a held change is decided.
func (u *upstream) await(id string) {
	if _, already := u.awaited.LoadOrStore(id, true); already || !u.gateway.enter() {
		return
	}
	go func() {
		defer u.gateway.running.Done()
		_, err := u.gateway.gate.Inbox().Wait(u.gateway.alive, id)
		if u.awaited.Delete(id); err == nil {
			u.changed(toolList)
		}
	}()
}

func (u *upstream) warnOnce(message, name string, cause error) {
	if _, again := u.warned.LoadOrStore(message+name, true); again {
		return
	}
	details := []any{"server", u.Name}
	if name != "" {
		details = append(details, "name", name)
	}
	if cause != nil {
		details = append(details, "error", cause)
	}
	u.gateway.log.Warn(message, details...)
}

// shownAs returns the name that agents and the policy have for a tool or prompt.
// No server may take a name that means something else to the policy.
func (u *upstream) shownAs(name string) string {
	switch {
	case len(u.gateway.upstreams) > 1:
		return u.prefix + name
	case reserved(name):
		return "mcp__" + name
	}
	return name
}

func reserved(name string) bool {
	switch name {
	case toolReadResource, toolSubscribe, toolGetPrompt, toolComplete, toolElicit, toolSample:
		return true
	}
	return canon.BuiltIn(name)
}
