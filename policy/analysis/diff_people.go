package analysis

import (
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/policy"
)

// people compares who can approve. A person is their key, whatever their name.
func (c *comparison) people() {
	before, now := c.a.policy.People(), c.b.policy.People()
	if len(before) > 0 && len(now) == 0 {
		c.widens("people", "", wording{wider: "are removed, so whoever owns the state can approve anything"})
	}
	if was, is := c.a.policy.Quorum(), c.b.policy.Quorum(); is < was {
		c.widens("quorum", "", fromTo("the quorum", strconv.Itoa(was), strconv.Itoa(is)))
	}
	byKey := map[string]policy.Person{}
	for _, p := range before {
		byKey[keyOf(p)] = p
	}
	for _, is := range now {
		was, known := byKey[keyOf(is)]
		if !known {
			c.widens("people", is.Name, wording{"can approve, with a key that is new", "can no longer approve with the old key"})
			continue
		}
		for _, group := range is.Groups {
			if !slices.Contains(was.Groups, group) {
				c.widens("people", is.Name, wording{"joins " + group, "leaves " + group})
			}
		}
		if is.Level > was.Level {
			c.widens("people", is.Name, fromTo("their level", strconv.Itoa(was.Level), strconv.Itoa(is.Level)))
		}
		if is.Line != was.Line && is.Line != 0 {
			c.widens("people", is.Name, wording{"signs for line " + strconv.Itoa(is.Line), "no longer signs for line " + strconv.Itoa(is.Line)})
		}
	}
}

// keyOf leaves out the comment that follows a key.
func keyOf(p policy.Person) string {
	words := strings.Fields(p.Key)
	return strings.Join(words[:min(len(words), 2)], " ")
}
