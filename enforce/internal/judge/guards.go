package judge

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// guardStep applies the guards that have no exceptions.
func (t *Trial) guardStep(s *canon.Step) {
	switch s.Tool {
	case verdict.HTTP:
		if s.Addr.IsValid() && !canon.Public(s.Addr) && !t.ListsExactly(s.Host, s.Port) {
			t.Tighten(guard.NotPublic())
		}
	case verdict.Exec:
		if program, _ := s.Argv[0].(string); strings.EqualFold(strings.TrimSuffix(filepath.Base(program), ".exe"), "stilegate") {
			t.Tighten(guard.Self.Because("An agent may not run the gate's own program."))
		}
	default:
		if t.GuardFile(s.Path); t.takesWhole() {
			t.GuardFolder(s.Path)
		}
	}
}

// ListsExactly reports whether a host may have an address that is not public.
func (t *Trial) ListsExactly(host string, port int) bool {
	return t.Edition.Inside.HostExactly(host, port) || t.Reach.Scope != nil && t.Reach.Scope.HostExactly(host, port)
}

// GuardFile denies the call if a path that is free of links is one of the gate's own.
func (t *Trial) GuardFile(path string) {
	if t.Edition.Own.Holds(path) {
		t.Tighten(guard.Self.Because("This names, or has a pattern that matches, the gate's own policy, state or keys, which no agent may touch."))
	}
}

// GuardFolder is GuardFile for what is taken with all that is in it. Once moved
// or copied, the gate's files could be read under their new names.
func (t *Trial) GuardFolder(path string) {
	if t.GuardFile(path); !t.Refused() && t.Edition.Own.Below(path) {
		t.Tighten(guard.Self.Because("This would move, copy, remove, replace or search a folder that holds the gate's own policy, state or keys. " +
			"Name the files and folders in it that you mean. After a cd, go on with &&."))
	}
}

// takesWhole reports whether the tool's name says that it takes a folder with all that is in it.
func (t *Trial) takesWhole() bool {
	if canon.BuiltIn(t.Action.Tool) {
		return false
	}
	greps, _ := canon.Greps(t.Action.Tool)
	return greps || canon.Sweeps(t.Action.Tool)
}

// guardTaken guards what such a tool reads and writes. Of its destination it takes only what it replaces.
func (t *Trial) guardTaken(names []string, args map[string]any) {
	var places, files, taken []string
	for key, value := range args {
		if name, _ := value.(string); canon.IsDestination(key, args) {
			places = append(places, name)
		} else {
			taken = append(taken, name)
		}
	}
	places = slices.DeleteFunc(places, func(name string) bool { return !slices.Contains(names, name) || slices.Contains(taken, name) })
	for _, name := range names {
		if !canon.Named(name) && !slices.Contains(places, name) {
			files = append(files, t.Edition.Resolver.Absolute(name))
		}
	}
	taken = slices.Clone(files)
	for _, place := range places {
		taken = append(taken, canon.Landing(place, files)...)
	}
	for _, name := range taken {
		if path, err := t.Edition.Resolver.Path(name); err == nil { // or else it is no file
			t.GuardFolder(path)
		}
	}
}

func (t *Trial) guardOperands() {
	if t.expanded == nil || t.Refused() {
		return
	}
	// The sandbox hides the gate's files, so a pattern or a folder that takes one in does no harm.
	complete := t.expanded.Operands(!t.Sandboxed(), t.GuardFile) && (t.Sandboxed() || t.expanded.Swept(t.GuardFolder))
	if !complete {
		t.Tighten(guard.Self.Because("The command's patterns match too many files to tell that none is the gate's own: narrow them."))
	}
}

// GuardTheGate applies only the guards that hold even where verdicts are not
// enforced: those for the gate's own files, and for addresses.
func (t *Trial) GuardTheGate() {
	for i := range t.Acts {
		if step := t.Acts[i].Step; step != nil {
			t.guardStep(step)
		}
		t.checkResources(&t.Acts[i], false)
	}
	t.guardOperands()
}

// object applies a guard that the policy can make exceptions to, for the act or
// for the tool that it was called by.
func (t *Trial) object(a *Act, g guard.Guard, reason string) {
	if t.Refused() || t.Edition.Policy.Excepts(g.Rule, a.Action) {
		return
	}
	if own := t.ownAct(); own == nil || !t.Edition.Policy.Excepts(g.Rule, own.Action) {
		t.Tighten(g.Because(reason))
		t.need(policy.Approvers{Rule: g.Rule, Count: 1}) // whoever else must approve
	}
}
