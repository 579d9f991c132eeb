package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// pinPaths returns the arguments to judge and send. Where it matters which file a
// server takes a path for, they have the likeliest one's absolute path in its
// place. The server gets what was judged, so a wrong guess opens nothing.
func (g *Gateway) pinPaths(ctx context.Context, l locale, tool string, given json.RawMessage) json.RawMessage {
	args, names := touched(g.gate.Policy().Tool(tool), tool, given)
	if len(names) == 0 || len(l.folders) == 0 {
		return given
	}
	from := func(folder string) json.RawMessage { return locale{[]string{folder}, l.home}.pin(given, args, names) }
	outside := func(args json.RawMessage) bool { return g.gate.Check(ctx, tool, args).Rule == verdict.GuardScope }
	respelled := slices.ContainsFunc(names, func(name string) bool {
		if !filepath.IsAbs(name) {
			name = filepath.Join(l.folders[0], name)
		}
		return canon.AsListed(filepath.Clean(name)) != filepath.Clean(name)
	})
	if !respelled && (!slices.ContainsFunc(names, isRelative) ||
		!outside(given) && !slices.ContainsFunc(l.folders, func(folder string) bool { return outside(from(folder)) })) {
		return given
	}
	// A rule may speak of the path as the agent gave it.
	pinned := from(l.folders[0])
	for _, f := range g.gate.Explain(ctx, tool, given).Rules {
		if f.Verdict != verdict.Allow && !slices.Contains(g.gate.Explain(ctx, tool, pinned).Rules, f) {
			return given
		}
	}
	return pinned
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }

// touched returns a call's arguments, and the files that the catalogue says it reads or writes.
func touched(plan *policy.Tool, tool string, given json.RawMessage) (args map[string]any, names []string) {
	builtin, from := plan.As()
	isFile := builtin == verdict.FileRead || builtin == verdict.FileWrite
	if reads, writes, err := plan.Touches(&verdict.Action{Tool: tool}); !isFile && err == nil && len(reads)+len(writes) == 0 {
		return nil, nil // it looks at no argument, so they need no parsing
	}
	_, args, _ = canon.Args(given) // judging refuses an error, here and below
	reads, writes, _ := plan.Touches(&verdict.Action{Tool: tool, Args: args})
	names = slices.Concat(reads, writes)
	if path, ok := args[cmp.Or(from["path"], "path")].(string); ok && isFile {
		names = append(names, path)
	}
	return args, slices.DeleteFunc(names, func(name string) bool { return name == "" || canon.Named(name) })
}

// pin replaces the names, where one is an argument or an item of one.
func (l locale) pin(given json.RawMessage, args map[string]any, names []string) json.RawMessage {
	files := make(map[string]string, len(names))
	for _, name := range names {
		if all := l.meanings(name); len(all) > 0 && !strings.ContainsAny(name[:1]+name[len(name)-1:], wrapping) {
			files[name] = all[0]
		}
	}
	// Another argument may hold the same text by chance.
	set, hasPlace := map[string]any{}, slices.ContainsFunc(slices.Collect(maps.Keys(args)), func(key string) bool { return useOf(key) == place })
	for key, value := range args {
		if u := useOf(key); u == prose || u == unnamed && hasPlace {
			continue
		}
		switch v := value.(type) {
		case string:
			if files[v] != "" {
				set[key] = files[v]
			}
		case []any:
			items := slices.Clone(v)
			for i, item := range v {
				if name, _ := item.(string); files[name] != "" {
					items[i], set[key] = files[name], items
				}
			}
		}
	}
	if pinned, err := judge.SetArguments(given, set); err == nil {
		return pinned
	}
	return given
}
