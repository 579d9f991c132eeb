package policy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/stilegate/stilegate/policy/internal/strict"
	"github.com/stilegate/stilegate/verdict"
)

// A Person can approve held calls and sign versions of the policy.
type Person struct {
	Name   string   `json:"name"`
	Key    string   `json:"key"` // an Ed25519 key, as a line of an SSH .pub file
	Groups []string `json:"groups,omitempty"`
	Level  int      `json:"level,omitempty"`
	Line   int      `json:"line,omitempty"` // of defence: 1 owns, 2 oversees risk, 3 audits
}

// Approvers says who must approve the calls that a rule escalates: Count
// different people of the Group, if one is given, and of at least the Level;
// or, if User is set, the person in the conversation.
type Approvers struct {
	Rule  string `json:"rule"`
	Group string `json:"group,omitempty"`
	Level int    `json:"level,omitempty"`
	Count int    `json:"count"`
	User  bool   `json:"user,omitempty"`
}

const (
	maxLevel       = math.MaxInt32
	linesOfDefence = 3
)

// People returns those who can approve, in file order.
func (p *Policy) People() []Person { return p.people }

// Quorum returns in how many lines of defence someone must sign the next version.
func (p *Policy) Quorum() int { return cmp.Or(p.quorum, linesOfDefence) }

func (c *compiler) readPeople(n strict.Node) {
	names, owners := ids{}, map[string]string{}
	for _, item := range n.List() {
		f := item.Fields("a person", "name", "key", "groups", "level", "line")
		key := f.Need("key")
		p := Person{
			Name: names.read(f.Need("name"), "name"), Key: key.Text(), Groups: f.Get("groups").Texts(),
			Level: f.Get("level").Int(0, maxLevel), Line: f.Get("line").Int(1, linesOfDefence),
		}
		c.people = append(c.people, p)
		const fix = "copy the whole line from a file such as ~/.ssh/id_ed25519.pub"
		switch public, _, _, _, err := ssh.ParseAuthorizedKey([]byte(p.Key)); {
		case p.Key == "":
		case !strings.HasPrefix(p.Key, ssh.KeyAlgoED25519+" "), err == nil && public.Type() != ssh.KeyAlgoED25519:
			key.Fail("the key must be a public key that starts with "+ssh.KeyAlgoED25519, fix)
		case err != nil: // a placeholder grants nothing, so the policy is still safe
			key.WarnAt(0, fmt.Sprintf("the key is not whole, so %s cannot approve anything", p.Name), fix)
		case owners[string(public.Marshal())] != "":
			key.Fail(fmt.Sprintf("this is also the key of %s, who would count twice", owners[string(public.Marshal())]), "give each person their own key")
		default:
			owners[string(public.Marshal())] = p.Name
		}
	}
}

func (c *compiler) readApprovers(r *rule, n strict.Node) {
	for _, item := range n.List() {
		f := item.Fields("approvers", "group", "level", "count", "user")
		a := Approvers{
			Rule: r.ID, Group: f.Get("group").Text(), Level: f.Get("level").Int(0, maxLevel),
			Count: max(f.Get("count").Int(1, 100), 1), User: f.Get("user").Bool(),
		}
		if a.User && (a.Group != "" || a.Level > 0 || a.Count > 1) {
			f.Get("user").Fail("user cannot go with a group, level or count", "to need both, write a list: [{user: true}, {group: finance}]")
		}
		member := func(p Person) bool { return slices.Contains(p.Groups, a.Group) }
		if a.Group != "" && len(c.people) > 0 && !slices.ContainsFunc(c.people, member) {
			f.Get("group").WarnAt(0, fmt.Sprintf("nobody is in the group %q, so nobody can approve these calls", a.Group), "add it to a person's groups")
		}
		r.Approvers = append(r.Approvers, a)
	}
	if r.Approvers == nil && r.Verdict == verdict.Escalate {
		r.Approvers = []Approvers{{Rule: r.ID, Count: 1}}
	}
}
