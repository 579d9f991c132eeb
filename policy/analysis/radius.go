package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// A Radius is the most that a compromised agent of one role can do, by itself
// and through the roles that it can hand work to. Its lists hold patterns as a
// policy spells them. They are sorted, and never nil.
type Radius struct {
	Read     []string `json:"read"` // what is writable too
	Write    []string `json:"write"`
	Hosts    []string `json:"hosts"`
	Tools    []string `json:"tools"`
	Commands []string `json:"commands"`
	Spend    []Cap    `json:"spend"`

	Approvals []Approval `json:"approvals"`
	// Through holds each role that work can be handed to, at any depth, with
	// what it can then do that this role cannot.
	Through    map[string]verdict.Scope `json:"through"`
	Labels     []string                 `json:"labels"`  // of what it can read
	Outside    []string                 `json:"outside"` // the hosts, tools and commands that are not inside
	Unbounded  []string                 `json:"unbounded"`
	Exceptions []Exception              `json:"exceptions"`
	Findings   []string                 `json:"findings"`
}

// An Approval says that calls of a tool wait for a person.
type Approval struct {
	Tool   string   `json:"tool"`
	Always bool     `json:"always"` // or only some calls
	Rules  []string `json:"rules"`
}

// An Exception is where a guard does not apply.
type Exception struct {
	Guard string `json:"guard"`
	When  string `json:"when"`
}

// RadiusOf returns the radius of each role, or of [AnyRole] if there are none.
// It takes commands to run through gate.Command, unless the catalogue or the
// role's sandbox says otherwise, and knows nothing of what a tool does inside.
func RadiusOf(p *policy.Policy, root string) (map[string]*Radius, error) {
	m, err := newModel(p, root, logic.New())
	if err != nil {
		return nil, err
	}
	s := newSurvey(m)
	all := map[string]*Radius{}
	for _, name := range m.names {
		all[name] = s.radius(name)
	}
	return all, nil
}

func (s *survey) radius(name string) *Radius {
	r := &Radius{Through: map[string]verdict.Scope{}}
	var total verdict.Scope
	var own *verdict.Matcher
	var acts []*act
	for i, h := range s.holders(name) {
		p := s.powersOf(h)
		acts = append(acts, p.acts...)
		if p.unconfined != "" {
			r.Unbounded = append(r.Unbounded, p.unconfined+", so they can read, write and reach all that their user can")
			r.Outside = append(r.Outside, "commands")
		}
		r.Outside = append(r.Outside, s.outside(p.scope)...)
		r.Labels = append(r.Labels, s.labels(h, p)...)
		if i == 0 {
			own = matcher(p.scope)
		} else {
			gain, _ := matcher(p.scope).Within(own)
			r.Through[h.role] = s.root.relative(gain)
		}
		extend(&total, p.scope)
	}
	total = s.root.relative(total)
	r.Read, r.Write, r.Hosts = sorted(total.Read, total.Write), sorted(total.Write), sorted(total.Hosts)
	r.Tools, r.Commands = sorted(total.Tools), sorted(total.Commands)
	r.Labels, r.Outside = sorted(r.Labels), sorted(r.Outside)
	r.Approvals, r.Exceptions = approvals(acts), s.exceptions(acts)
	var uncapped []string
	r.Spend, uncapped = s.spending(acts)
	r.Unbounded = slices.Concat(sorted(r.Unbounded), wildcards(total), uncapped)
	r.Unbounded, r.Findings = append([]string{}, r.Unbounded...), findings(r)
	return r
}

// wildcards names the patterns that have no end of matches. A folder is a bound.
func wildcards(s verdict.Scope) (notes []string) {
	for _, l := range []List{Tools, Hosts, Read, Write, Commands} {
		open := slices.DeleteFunc(slices.Clone(*l.of(&s)), func(pattern string) bool {
			start, _, fixed := ends(pattern, "*")
			return fixed || (l == Read || l == Write) && start != "" && start != "/" && !strings.HasSuffix(start, ":")
		})
		if len(open) > 0 {
			notes = append(notes, fmt.Sprintf("%s has a wildcard: %s", l, strings.Join(open, ", ")))
		}
	}
	return notes
}

func approvals(acts []*act) []Approval {
	byTool := map[string]Approval{}
	for _, a := range acts {
		entry, seen := byTool[a.name]
		byTool[a.name] = Approval{a.name, (entry.Always || !seen) && a.always, sorted(entry.Rules, a.heldBy)}
	}
	all := []Approval{}
	for _, tool := range keys(byTool) {
		if len(byTool[tool].Rules) > 0 {
			all = append(all, byTool[tool])
		}
	}
	return all
}

func (s *survey) exceptions(acts []*act) []Exception {
	all := []Exception{}
	for _, guard := range keys(s.parts.Excepts) {
		when := s.parts.Excepts[guard]
		if slices.ContainsFunc(acts, func(a *act) bool { return s.meets(a, s.Cond(when).True) }) {
			all = append(all, Exception{guard, when})
		}
	}
	return all
}
