package judge

import (
	"cmp"
	"fmt"

	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/taint"
	"github.com/stilegate/stilegate/verdict"
)

// guardLabels applies the guards for a session that has seen labelled content.
func (t *Trial) guardLabels(a *Act) {
	if t.external(a) {
		t.guardEgress(a)
	}
	for _, h := range t.Hits {
		if h.Label == taint.Untrusted && (a.Tool == verdict.Exec || a.Tool == verdict.FileWrite) {
			t.object(a, guard.Untrusted, "The arguments carry "+describe(h)+", so a person must approve running or writing it.")
		}
	}
}

// external reports whether an act could take content outside.
func (t *Trial) external(a *Act) bool {
	if own := t.ownAct(); a.Plan.Inside() || own != nil && own.Plan.Inside() {
		return false
	}
	switch a.Tool {
	case verdict.HTTP:
		return !t.Edition.Inside.Host(a.Step.Host, a.Step.Port)
	case verdict.Exec:
		return !t.Sandboxed()
	}
	return !isFileTool(a.Tool)
}

// AlwaysExternal reports whether labelled content may reach the tool in no call.
func AlwaysExternal(p *policy.Policy, tool string) bool {
	builtin, _ := p.Tool(tool).As()
	builtin = cmp.Or(builtin, tool)
	mayBeInside := builtin == verdict.HTTP && len(p.Inside().Hosts) > 0 || tool == verdict.Exec
	return !p.Tool(tool).Inside() && !p.Tool(builtin).Inside() && !isFileTool(builtin) && !mayBeInside
}

// guardEgress keeps labelled content from leaving by an external act.
func (t *Trial) guardEgress(a *Act) {
	for _, h := range t.Hits {
		if h.Label != taint.Untrusted {
			t.object(a, guard.Leak, "The arguments carry "+describe(h)+", which may not leave. Make the call without it.")
		}
	}
	for _, label := range a.Session.Labels {
		if label != taint.Untrusted {
			t.object(a, guard.Exposure, fmt.Sprintf(
				"The session has seen content labelled %s, and this call goes outside, so a person must approve it.", label))
			return
		}
	}
}

func describe(h taint.Hit) string {
	from := h.Origin.Tool
	if h.Origin.Decision != "" {
		from += ", decision " + h.Origin.Decision
	}
	return fmt.Sprintf("content labelled %s (from %s)", h.Label, from)
}
