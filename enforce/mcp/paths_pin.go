package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/judge"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

var errUnclearPath = &enforce.Refusal{Decision: verdict.Decision{
	Severity: verdict.Low, Category: "guard", Rule: verdict.GuardArgs,
	Reason: "The server could take this relative path for more than one file. Give an absolute path.",
}}

// pinPaths returns the arguments to judge and send. Where it matters which file a
// server takes a path for, they have the likeliest one's absolute path in its
// place. The server gets what was judged, so a wrong guess opens nothing.
func (g *Gateway) pinPaths(ctx context.Context, l locale, tool string, given json.RawMessage) (_ json.RawMessage, unclear error) {
	plan := g.gate.Policy().Tool(tool)
	args, names := touched(plan, tool, given)
	if len(l.folders) == 0 || !slices.ContainsFunc(names, func(name string) bool { return isRelative(name) || isRespelled(name) }) {
		return given, nil
	}
	from := func(folder string) json.RawMessage { return locale{[]string{folder}, l.home}.pin(given, args, names) }
	outside := func(args json.RawMessage) bool { return g.gate.Check(ctx, tool, args).Rule == verdict.GuardScope }
	// It always matters for a file action, whose rules and sources see the whole path.
	matters := isFileAction(plan) || slices.ContainsFunc(names, func(name string) bool { return isRespelled(l.first(name)) }) ||
		outside(given) || slices.ContainsFunc(l.folders, func(folder string) bool { return outside(from(folder)) })
	if !matters {
		return given, nil
	}
	pinned := from(l.folders[0])
	judged := g.gate.Explain(ctx, tool, pinned)
	if judged.Decision.Rule == verdict.GuardScope {
		return given, nil // it is refused in this meaning, and told to be absolute
	}
	// A rule may speak of the path as the agent gave it.
	for _, f := range g.gate.Explain(ctx, tool, given).Rules {
		if f.Verdict != verdict.Allow && judged.Decision.Verdict != verdict.Deny && !slices.Contains(judged.Rules, f) {
			return given, nil
		}
	}
	_, left := touched(plan, tool, pinned)
	elsewhere := func(folder string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return !l.has(name) && locale{[]string{folder}, l.home}.has(name) }) && !outside(from(folder))
	}
	if isFileAction(plan) && slices.ContainsFunc(left, isRelative) || slices.ContainsFunc(l.folders[1:], elsewhere) {
		return given, errUnclearPath
	}
	return pinned, nil
}

// first returns a path as it is spelled from the likeliest folder.
func (l locale) first(path string) string {
	if isRelative(path) {
		return filepath.Join(l.folders[0], path)
	}
	return path
}

// has reports whether a file is there in a path's likeliest meaning.
func (l locale) has(path string) bool {
	all := l.meanings(path)
	if len(all) == 0 {
		return false
	}
	_, err := os.Lstat(all[0])
	return err == nil
}

func isRespelled(path string) bool {
	return canon.AsListed(filepath.Clean(path)) != filepath.Clean(path)
}

func isFileAction(plan *policy.Tool) bool {
	builtin, _ := plan.As()
	return builtin == verdict.FileRead || builtin == verdict.FileWrite
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }

// touched returns a call's arguments, and the files that the catalogue says it reads or writes.
func touched(plan *policy.Tool, tool string, given json.RawMessage) (args map[string]any, names []string) {
	_, from := plan.As()
	isFile := isFileAction(plan)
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
