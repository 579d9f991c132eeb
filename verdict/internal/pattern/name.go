package pattern

import (
	"errors"
	"strings"
)

// A Name is a pattern for the name of a tool or a role.
type Name struct{ word }

func (Name) parse(text string) ([]Name, error) {
	if strings.TrimSpace(text) != text {
		return nil, errors.New("it starts or ends with a space")
	}
	w, err := parseWord(text, false)
	return []Name{{w}}, err
}

func (n Name) String() string      { return n.spell(nameSpecials) }
func (n Name) key() (string, bool) { return n.fixed() }
func (n Name) stem() string        { return n.head }
func (n Name) covers(m Name) bool  { return n.word.covers(m.word) }

func (n Name) meet(m Name) (both []Name) {
	for _, w := range n.word.meet(m.word) {
		both = append(both, Name{w})
	}
	return both
}

// MatchName reports whether a pattern of l matches name.
func MatchName(l *List[Name], name string) bool {
	if l.stems != nil && len(l.wild) > maxUnindexed {
		return l.stems.anyAbove(name, func(i int) bool { return l.entries[i].alts[0].match(name) })
	}
	for i := range l.wild {
		if l.wild[i].match(name) {
			return true
		}
	}
	_, ok := l.keyed[name]
	return ok
}

// A Variable is a pattern for an environment variable and its value.
type Variable struct{ name, value word }

func (Variable) parse(text string) ([]Variable, error) {
	name, value, valued := strings.Cut(text, "=")
	if name == "" || strings.ContainsAny(name, ` $\`) {
		return nil, errors.New("write a variable as NAME or NAME=value")
	}
	if !valued {
		value = "*"
	}
	n, nameErr := parseWord(name, false)
	v, valueErr := parseWord(value, false)
	return []Variable{{n, v}}, errors.Join(nameErr, valueErr)
}

func (v Variable) String() string {
	if v.value.bare() {
		return v.name.spell(nameSpecials)
	}
	return v.name.spell(nameSpecials) + "=" + v.value.spell(nameSpecials)
}

func (v Variable) key() (string, bool) { return v.name.fixed() }
func (v Variable) stem() string        { return v.name.head }
func (v Variable) bare() bool          { return v.name.bare() }

func (v Variable) covers(u Variable) bool { return v.name.covers(u.name) && v.value.covers(u.value) }

func (v Variable) meet(u Variable) (both []Variable) {
	for _, name := range v.name.meet(u.name) {
		for _, value := range v.value.meet(u.value) {
			both = append(both, Variable{name, value})
		}
	}
	return both
}

// MatchVariable reports whether a pattern of l matches a variable. A value that
// is not known matches only where any value would.
func MatchVariable(l *List[Variable], name, value string, known bool) bool {
	for v := range l.candidates(name) {
		if v.name.match(name) && (v.value.bare() || known && v.value.match(value)) {
			return true
		}
	}
	return false
}
