package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
)

// A Roster is who may decide under one policy.
type Roster struct {
	Policy string          `json:"policy"` // its name
	People []policy.Person `json:"people,omitempty"`
	// Unconfined says that agents run commands outside the sandbox. They can
	// then do all that the state's owner can, so owning it proves nothing.
	Unconfined bool `json:"unconfined,omitempty"`
	// Promotion counts the promotions up to the one that made the policy active.
	// It is 0 for a policy that is no version.
	Promotion int `json:"promotion,omitempty"`
}

const owner = "owner"

// ErrNeedsKey says that only a listed person can do this, with their key.
var ErrNeedsKey = errors.New("this needs the SSH key of one of the policy's people")

var errNeedsPeople = errors.New("a role runs commands outside the sandbox, and so could act as the state's owner: list people in the policy")

func (r *Roster) ownerDecides() bool { return len(r.People) == 0 && !r.Unconfined }

// Who returns the name under which key decides: a listed person's, or "owner"
// where the policy lists nobody. The key may be nil.
func (r *Roster) Who(key *person.Key) (string, error) {
	p, err := r.find(key)
	return p.Name, err
}

func (r *Roster) find(key *person.Key) (policy.Person, error) {
	switch {
	case r.ownerDecides():
		return policy.Person{Name: owner}, nil
	case len(r.People) == 0:
		return policy.Person{}, errNeedsPeople
	case key == nil:
		return policy.Person{}, ErrNeedsKey
	}
	for _, p := range r.People {
		if person.SameKey(p.Key, key.Public()) {
			return p, nil
		}
	}
	return policy.Person{}, fmt.Errorf("%w, and %s is none of theirs", ErrNeedsKey, key)
}

func fits(p policy.Person, need policy.Approvers) bool {
	return !need.User && p.Level >= need.Level && (need.Group == "" || slices.Contains(p.Groups, need.Group))
}

// unmet returns the needs that the votes do not meet, each with the count that
// is missing. Only signatures that verify under this roster count.
func (r *Roster) unmet(h *Held) (needs []policy.Approvers) {
	statement := h.statement()
	approvers := slices.DeleteFunc(slices.Clone(r.People), func(p policy.Person) bool {
		return !slices.ContainsFunc(h.Votes, func(v Vote) bool { return v.Signature.By(p.Key, PurposeApprove, statement) })
	})
	for _, need := range h.Needs {
		if need.User || r.ownerDecides() {
			if slices.ContainsFunc(h.Votes, func(v Vote) bool { return v.Approves && v.User == need.User }) {
				continue
			}
		}
		for _, p := range approvers {
			if fits(p, need) {
				need.Count--
			}
		}
		if need.Count > 0 {
			needs = append(needs, need)
		}
	}
	return needs
}

// Describe says in words who must approve, such as "2 people in finance and the user".
func Describe(needs []policy.Approvers) string {
	var parts []string
	for _, need := range needs {
		part := "a person"
		if need.User {
			part = "the user"
		} else if need.Count > 1 {
			part = fmt.Sprint(need.Count, " people")
		}
		if need.Group != "" {
			part += " in " + need.Group
		}
		if need.Level > 0 {
			part += fmt.Sprint(" of level ", need.Level)
		}
		if !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, " and ")
}
