package analysis

import (
	"errors"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/policy/analysis/internal/logic"
	"github.com/stilegate/stilegate/verdict"
)

// A Review sets one role's scope against its calls.
type Review struct {
	Calls int64 `json:"calls"`
	// Unknown is set for a role that made calls and is not in the policy.
	Unknown bool `json:"unknown,omitempty"`
	// Unread counts the calls whose hosts, paths or commands cannot be told,
	// as when their arguments are pruned.
	Unread int64 `json:"unread,omitempty"`

	Used    []Count       `json:"used"`
	Unused  verdict.Scope `json:"unused"`
	Outside []Count       `json:"outside"` // attempts, the most frequent first
	// Unseen holds the grants whose use the calls do not show. They stay.
	Unseen verdict.Scope `json:"unseen,omitzero"`

	// Proposed and PassesOn are the narrower scope. It passes each call that was not refused.
	Proposed verdict.Scope `json:"proposed"`
	PassesOn verdict.Scope `json:"passes_on,omitzero"`
}

// A Count says how often an entry of a list was needed.
type Count struct {
	List  List   `json:"list"`
	Name  string `json:"name"`
	Calls int64  `json:"calls"`
}

// A record is what the calls of one role come to.
type record struct {
	role          string
	needs         tally
	calls, unread int64
	unseen        map[List]bool
}

// recentSessions bounds the memory for finding who handed work over.
const recentSessions = 1 << 14

// ReviewCalls returns a review of each role, or of [AnyRole] if there are none.
// Its memory grows with the roles and the distinct resources, not the calls.
func ReviewCalls(p *policy.Policy, root string, calls Calls, needs Resolver) (map[string]*Review, error) {
	m, err := newModel(p, root, logic.New())
	sessions, lruErr := simplelru.NewLRU[string, *record](recentSessions, nil)
	if err = errors.Join(err, lruErr); err != nil {
		return nil, err
	}
	r := &reviewer{model: m, resolve: needs, records: map[string]*record{}, sessions: sessions, orphans: tally{}, words: 1}
	for _, name := range m.names {
		r.record(name)
		for _, command := range m.roles[name].scope.Scope().Commands {
			r.words = max(r.words, strings.Count(command, " "))
		}
	}
	for c, err := range calls {
		if err != nil {
			return nil, err
		}
		r.add(c)
	}
	return r.reviews(), nil
}

type reviewer struct {
	*model
	resolve  Resolver
	words    int // the most that a listed command has after its program
	records  map[string]*record
	sessions *simplelru.LRU[string, *record]
	last     string // the session that was last put there
	orphans  tally  // handoffs whose sender is not known
}

func (r *reviewer) record(role string) *record {
	if !r.hasRoles() {
		role = AnyRole
	}
	if r.records[role] == nil {
		role = strings.Clone(role)
		r.records[role] = &record{role: role, needs: tally{}, unseen: map[List]bool{}}
	}
	return r.records[role]
}

func (r *reviewer) add(c *Call) {
	if c.Tool == "" && c.Agent.Role == "" {
		return
	}
	rec, passed := r.record(c.Agent.Role), !c.Verdict.Stricter(verdict.Escalate)
	if h := r.roles[rec.role]; h != nil && c.Session != r.last && r.delegates(h) {
		r.last = strings.Clone(c.Session)
		r.sessions.Add(r.last, rec)
	}
	if c.Parent != "" && r.hasRoles() {
		handoffs := r.orphans
		if sender, known := r.sessions.Get(c.Parent); known {
			handoffs = sender.needs
		}
		handoffs.add(Need{List: Delegates, Name: rec.role}, passed || c.Tool == "")
	}
	if c.Tool == "" {
		return
	}
	rec.calls++
	needs, err := r.resolve(c)
	if err != nil && passed {
		rec.unread++
		for _, l := range []List{Hosts, Read, Write, Commands, Env} {
			rec.unseen[l] = true
		}
	}
	for _, n := range needs {
		if n.Words = n.Words[:min(len(n.Words), r.words)]; !n.Free {
			rec.needs.add(n, passed)
		}
		if n.List == Commands && passed { // what a program opens is not logged
			rec.unseen[Read], rec.unseen[Write], rec.unseen[Env] = true, true, true
		}
	}
}

func (r *reviewer) delegates(h *holder) bool {
	role, _ := r.policy.Role(h.role)
	return len(role.Scope.Delegates) > 0
}
