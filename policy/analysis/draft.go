package analysis

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"regexp"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stilegate/stilegate/policy"
)

// Starter is a commented policy to begin with, in which sending, publishing,
// paying and deleting wait for a person.
//
//go:embed starter.yaml
var Starter string

// A Proposal is a policy that was drafted from calls.
type Proposal struct {
	Source   string   `json:"-"`     // YAML that compiles
	Calls    int64    `json:"calls"` // that it was drafted from
	Tools    int      `json:"tools"`
	Roles    int      `json:"roles"`
	Warnings []string `json:"warnings"`
}

// Draft returns the narrowest policy that lets through those of the calls whose
// verdict runs, with a catalogue of their arguments. It has roles if every call
// has one, and otherwise rules that allow. Names and keys are taken literally.
func Draft(root string, calls Calls, needs Resolver) (*Proposal, error) {
	folder, err := openFolder(root)
	repeats, lruErr := simplelru.NewLRU[uint64, repeat](recentCalls, nil)
	if err = errors.Join(err, lruErr); err != nil {
		return nil, err
	}
	d := &drafter{
		root: folder, resolve: needs, roles: map[string]tally{}, tools: map[string]*signature{},
		sessions: map[string]*talk{}, repeats: repeats, polled: map[string]bool{}, seed: maphash.MakeSeed(),
		Proposal: Proposal{Warnings: []string{}},
	}
	for c, err := range calls {
		if err != nil {
			return nil, err
		}
		d.add(c)
	}
	if d.Calls == 0 {
		return nil, errors.New("there is no call that was let through, so there is nothing to draft a policy from")
	}
	if d.unread > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("%d of the calls are not covered, since what they reach or run cannot be told", d.unread))
	}
	d.Source, d.Tools = d.write(), len(d.tools)
	if _, err := policy.Compile([]byte(d.Source)); err != nil {
		return nil, fmt.Errorf("the calls do not fit in a policy: %w", err)
	}
	return &d.Proposal, nil
}

type drafter struct {
	Proposal
	root     folder
	resolve  Resolver
	roles    map[string]tally
	tools    map[string]*signature
	sessions map[string]*talk
	unread   int64

	repeats *simplelru.LRU[uint64, repeat]
	polled  map[string]bool // tools that the loop guard would stop
	seed    maphash.Seed
}

// A talk is one session.
type talk struct {
	needs tally // of its role
	news  int   // how many new calls it has made
}

var subcommand = regexp.MustCompile(`^[a-z][a-z-]*$`)

func (d *drafter) add(c *Call) {
	if c.Tool == "" && c.Agent.Role == "" {
		return
	}
	if d.roles[c.Agent.Role] == nil {
		d.roles[strings.Clone(c.Agent.Role)] = tally{}
	}
	role, session := d.roles[c.Agent.Role], d.sessions[c.Session]
	if session == nil && c.Session != "" {
		session = new(talk)
		d.sessions[strings.Clone(c.Session)] = session
	}
	if session != nil {
		session.needs = role
	}
	if sender := d.sessions[c.Parent]; sender != nil && (c.Tool == "" || c.Verdict.Runs()) {
		sender.needs.add(Need{List: Delegates, Name: c.Agent.Role}, true)
	}
	if c.Tool == "" || !c.Verdict.Runs() {
		return
	}
	d.Calls++
	d.watchLoops(c, session)
	needs, err := d.resolve(c)
	if c.As != "" {
		d.signature(c.Tool).add(c)
	}
	for _, n := range needs {
		if n.Name == "" {
			err = errors.ErrUnsupported
			continue
		}
		if n.List == Tools {
			d.signature(n.Name).add(c)
		}
		if n.Words = n.Words[:min(len(n.Words), 1)]; n.List != Commands || len(n.Words) > 0 && !subcommand.MatchString(fmt.Sprint(n.Words[0])) {
			n.Words = nil
		}
		role.add(n, true)
	}
	if err != nil {
		d.unread++
	}
}

// A repeat counts how often in a row a call has given one result.
type repeat struct {
	result      uint64
	times, news int
}

const (
	recentCalls = 1 << 16
	loopRepeats = 5 // the gate's default
)

func (d *drafter) watchLoops(c *Call, session *talk) {
	if session == nil {
		return
	}
	// Layout is left out, since the gate compares arguments by value.
	var value any
	if json.Unmarshal(c.Args, &value) != nil {
		return
	}
	args, _ := json.Marshal(value) // it came from JSON
	key := maphash.Comparable(d.seed, [...]string{c.Session, c.Tool, string(args)})
	r, seen := d.repeats.Get(key)
	if !seen {
		session.news++
	}
	if r.news != session.news {
		r.times = min(r.times, 1)
	} else if r.times >= loopRepeats {
		d.polled[strings.Clone(c.Tool)] = true
	}
	if c.Result != nil {
		if result := maphash.Bytes(d.seed, c.Result); result != r.result {
			r = repeat{result: result}
		}
		r.times++
	}
	r.news = session.news
	d.repeats.Add(key, r)
}
