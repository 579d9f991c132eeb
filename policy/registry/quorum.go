package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
)

// signAs signs a statement as one of a policy's people.
func signAs(deciding *policy.Policy, key *person.Key, purpose, statement string) (s Signoff, err error) {
	if key == nil {
		return s, errors.New("this needs the SSH key of one of the policy's people")
	}
	people := deciding.People()
	i := slices.IndexFunc(people, func(p policy.Person) bool { return person.SameKey(p.Key, key.Public()) })
	if i < 0 {
		return s, fmt.Errorf("%s is the key of none of the people in %s (%.12s), who decide", key, deciding.ID().Name, deciding.ID().Hash)
	}
	s.By, s.Line = people[i].Name, people[i].Line
	s.Signature, err = key.Sign(purpose, []byte(statement))
	return s, err
}

func (r *Registry) draftStatement(v *Version) string {
	return fmt.Sprintf("in %s, draft %s", r.options.Realm, v.Policy.Hash)
}

// A ballot is the question whether one version is to follow another.
type ballot struct {
	version   *Version
	deciding  *policy.Policy
	statement string
}

// wrote goes by name too, since a person's key can change.
func (b *ballot) wrote(name, key string) bool {
	author := b.version.Author
	return name == author.By || author.Signature != nil && person.SameKey(key, author.Signature.Key)
}

// count returns the sign-offs that are good, and in words those that are missing.
// It believes only the signatures, and not the names and lines beside them.
func (b *ballot) count(all []Signoff) (good []Signoff, missing string) {
	open := []string{"1", "2", "3"}
	for _, p := range b.deciding.People() {
		i := slices.IndexFunc(all, func(s Signoff) bool { return s.Signature.By(p.Key, PurposeSign, []byte(b.statement)) })
		if i >= 0 && p.Line > 0 && !b.wrote(p.Name, p.Key) {
			good = append(good, Signoff{p.Name, p.Line, all[i].Signature})
			open = slices.DeleteFunc(open, func(line string) bool { return line == fmt.Sprint(p.Line) })
		}
	}
	switch short := b.deciding.Quorum() - (3 - len(open)); {
	case short <= 0:
		return good, ""
	case len(open) == 1:
		return good, "a signature in line " + open[0]
	case short == len(open):
		return good, "signatures in lines " + strings.Join(open, ", ")
	default:
		return good, fmt.Sprintf("signatures in %d of the lines %s", short, strings.Join(open, ", "))
	}
}

// checkSuccession refuses a policy under which no further version could be promoted.
func checkSuccession(p *policy.Policy) error {
	lines, people := map[int]bool{}, 0
	for _, who := range p.People() {
		if !person.SameKey(who.Key, who.Key) { // a placeholder
			continue
		}
		if people++; who.Line > 0 {
			lines[who.Line] = true
		}
	}
	if len(lines) < p.Quorum() || people <= p.Quorum() {
		return fmt.Errorf("no version could follow this one: a quorum of %d needs people in that many lines of defence and one more as the author, "+
			"and it lists %d with a key, in %d of the lines; add people, or set a smaller quorum", p.Quorum(), people, len(lines))
	}
	return nil
}
