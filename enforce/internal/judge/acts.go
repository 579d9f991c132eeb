package judge

import (
	"cmp"
	"context"
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/internal/wire"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// An Act is one action that a call amounts to, with the policy's plan for its tool.
type Act struct {
	*verdict.Action
	Plan *policy.Tool
	Step *canon.Step // nil unless the tool is built in
	// aside marks an act that can only tighten the verdict: a harmless builtin
	// of the shell, or the name of a tool that is judged as a built-in one.
	aside bool
}

// An expansion is the steps of a built-in tool, or of one that is judged as such.
type expansion struct {
	canon.Call
	tool string
	from map[string]string
}

// Read turns args into the acts to judge, and reports whether it could.
func (t *Trial) Read(ctx context.Context, args map[string]any) bool {
	t.Action.Args, t.Action.Carried = args, nil
	var err error
	if t.Hits, err = t.Witness.Examine(t); err != nil {
		return t.Tighten(guard.BadArgs(err))
	}
	for _, h := range t.Hits {
		t.Action.Carried = append(t.Action.Carried, h.Label)
	}
	own := Act{Action: &t.Action, Plan: t.Edition.Policy.Tool(t.Action.Tool)}
	builtin, from := own.Plan.As()
	if canon.BuiltIn(own.Tool) {
		builtin = own.Tool
	}
	if builtin == "" {
		t.Acts = append(t.oneAct[:0], own)
	} else if err := t.expand(own, builtin, from); err != nil {
		return t.Tighten(guard.BadArgs(err))
	}
	t.gatherFacts(ctx)
	return true
}

// expand makes an act of each step that a built-in tool would take.
func (t *Trial) expand(own Act, builtin string, from map[string]string) error {
	call, err := cmp.Or(t.Resolver, t.Edition.Resolver).ExpandTool(builtin, own.Args, from, builtin == own.Tool || own.Plan.ListsArgs())
	if err != nil {
		return err
	}
	t.expanded = &expansion{call, builtin, from}
	actions := make([]verdict.Action, len(call.Steps))
	t.Acts = make([]Act, len(actions), len(actions)+1)
	allAside := true
	for i := range actions {
		step := &call.Steps[i]
		actions[i] = t.Action
		actions[i].Tool, actions[i].Args = step.Tool, nil
		t.Acts[i] = Act{&actions[i], t.Edition.Policy.Tool(step.Tool), step, step.Incidental}
		if isFileTool(builtin) || t.Acts[i].Plan.ReadsArgs() { // the map costs more than the parse of a command or a URL
			actions[i].Args = step.Args()
		}
		allAside = allAside && step.Incidental
	}
	if allAside { // something must answer to the policy's default
		t.Acts[0].aside = false
	}
	if builtin != own.Tool {
		own.aside = true
		t.Acts = append(t.Acts, own)
	}
	return nil
}

// ownAct returns the call under its own name, if it is judged as a built-in tool too.
func (t *Trial) ownAct() *Act {
	if last := &t.Acts[len(t.Acts)-1]; last.aside && last.Step == nil {
		return last
	}
	return nil
}

func isFileTool(tool string) bool { return tool == verdict.FileRead || tool == verdict.FileWrite }

// BuiltIn returns the built-in tool as which the call is judged, or "".
func (t *Trial) BuiltIn() string {
	if t.expanded == nil {
		return ""
	}
	return t.expanded.tool
}

// Essence returns JSON values that are the same for two tries at one call.
// Built-in tools count with what their arguments resolve to.
func (t *Trial) Essence() []any {
	var parts []any
	add := func(args map[string]any) {
		if t.Action.Tool == verdict.HTTP { // a retry has new ids, and is sent with the ones that were approved
			args = wire.Steady(args)
		}
		parts = append(parts, args)
	}
	add(t.Action.Args)
	for _, a := range t.Acts {
		if a.Step != nil {
			add(a.Step.Args())
		}
	}
	return parts
}

// ReadsFact reports whether the policy reads a fact for the call.
func (t *Trial) ReadsFact(name string) bool {
	return slices.ContainsFunc(t.Acts, func(a Act) bool { return a.Plan.ReadsFact(name) })
}

// gatherFacts gives each act the facts, with the live ones that the rules for any of them read.
func (t *Trial) gatherFacts(ctx context.Context) {
	var live map[string]any
	for _, f := range t.Live {
		if t.ReadsFact(f.Name) {
			live = canon.With(live, map[string]any{f.Name: f.Current(ctx)})
		}
	}
	if live != nil {
		var err error
		t.Facts.Values = canon.With(t.Facts.Values, live)
		if t.Facts.JSON, _, err = canon.Exact(t.Facts.Values); err != nil {
			t.Fail("keep the facts", err)
		}
	}
	t.Action.Facts = t.Facts.Values
	for _, a := range t.Acts {
		a.Facts = t.Facts.Values
	}
}
