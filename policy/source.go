package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/outline"
	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A source gives its label to what some calls return.
type source struct {
	label []string // of one, to be returned as it is
	when  *use
}

func (c *compiler) readSources(n strict.Node) {
	for _, item := range n.List() {
		f := item.Fields("a source", "label", "when")
		label := word(f.Need("label"))
		if strings.EqualFold(label, "untrusted") { // the one label that guards know by name
			label = "untrusted"
		}
		c.sources = append(c.sources, &source{[]string{label}, c.use(f.Get("when"), condition(slot{after: true}))})
	}
}

// Labels returns the labels of what a call returned. A source whose condition
// fails labels.
func (t *Tool) Labels(a *verdict.Action, result any) []string {
	return t.labels(func(when *use) bool {
		ok, err := when.holds(a, result)
		return ok || err != nil
	})
}

// MayLabel returns the labels that a call could get, whatever its result.
func (t *Tool) MayLabel(a *verdict.Action) []string {
	return t.labels(func(when *use) bool {
		if when != nil && when.result {
			return when.cond.Eval(func(test *outline.Test) outline.Truth { return ofAction(test, a) }) != outline.No
		}
		ok, err := when.holds(a, nil)
		return ok || err != nil
	})
}

// MayLabelUnder returns the labels that an agent could get by reading dir, a
// clean absolute path, or any file under it. It is for the Tool of
// file.read, and leaves a label out only where ==, in or startsWith on
// args.path, or a test of the tool or the agent, rules it out.
func (t *Tool) MayLabelUnder(agent verdict.Agent, dir string) []string {
	a := verdict.Action{Tool: verdict.FileRead, Agent: agent}
	below := strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator)
	within := func(v any) bool {
		path, _ := v.(string)
		return path == dir || strings.HasPrefix(path, below)
	}
	known := func(test *outline.Test) outline.Truth {
		if test.Field != "args.path" {
			return ofAction(test, &a)
		}
		switch test.Op {
		case outline.Prefix:
			if test.OnText(dir) == outline.Yes {
				return outline.Yes
			}
		case outline.In:
		default:
			return outline.Maybe
		}
		return min(outline.Is(slices.ContainsFunc(test.Values, within)), outline.Maybe)
	}
	return t.labels(func(when *use) bool { return when.reach().Eval(known) != outline.No })
}

func (t *Tool) labels(applies func(when *use) bool) []string {
	var labels []string
	for _, s := range t.sources {
		if !slices.Contains(labels, s.label[0]) && applies(s.when) {
			labels = join(labels, s.label)
		}
	}
	return labels
}

// ofAction answers tests of the tool, the agent, and arguments that are text.
func ofAction(t *outline.Test, a *verdict.Action) outline.Truth {
	if t.Field == "tool" {
		return t.OnText(a.Tool)
	}
	if name, ok := strings.CutPrefix(t.Field, "args."); ok && !strings.Contains(name, ".") {
		if text, ok := a.Args[name].(string); ok {
			return t.OnText(text)
		}
	}
	return ofAgent(t, &a.Agent)
}
