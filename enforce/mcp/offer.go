package mcp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/stilegate/stilegate/enforce/internal/canon"
)

// An offer is what a server last listed. It never changes.
type offer struct {
	tools     map[string]*tool
	prompts   map[string]*prompt
	resources []*sdk.Resource
	templates []*sdk.ResourceTemplate

	instructions string
	hasResources bool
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
		next.instructions = u.admitInstructions(l.InitializeResult().Instructions)
	}
	if which&promptList != 0 && can.Prompts != nil {
		var prompts []*sdk.Prompt
		if prompts, failed = gather(l.Prompts(ctx, nil)); failed == nil {
			known := next.prompts
			next.prompts = make(map[string]*prompt, len(prompts))
			for _, p := range prompts {
				next.prompts[p.Name] = u.admitPrompt(p, known[p.Name])
			}
		}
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
