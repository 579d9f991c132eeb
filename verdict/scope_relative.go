package verdict

import (
	"cmp"
	"slices"
	"strings"
)

// Relative undoes [Scope.Anchor] for what lies under root, and so spells a scope
// as a policy in that folder would.
func (s Scope) Relative(root string) Scope {
	spelled, err := Scope{Read: []string{"x"}, Commands: []string{"./x"}}.Anchor(root, nil)
	if err != nil {
		return s // nothing can have been anchored there
	}
	s.Read, s.Write, s.Commands = slices.Clone(s.Read), slices.Clone(s.Write), slices.Clone(s.Commands)
	folder := strings.TrimSuffix(spelled.Read[0], "x")
	if folder == "/" {
		return s
	}
	for _, paths := range [][]string{s.Read, s.Write} {
		for i, path := range paths {
			rest, under := strings.CutPrefix(path+"/", folder)
			switch rest = strings.TrimSuffix(rest, "/"); {
			case !under:
			case strings.Contains(rest, ":"), strings.HasPrefix(rest, "~"), strings.HasPrefix(rest, " "):
				paths[i] = "./" + rest // or it would be read as something else
			default:
				paths[i] = cmp.Or(rest, ".")
			}
		}
	}
	for i, command := range s.Commands {
		if rest, under := strings.CutPrefix(command, strings.TrimSuffix(spelled.Commands[0], "x")); under {
			s.Commands[i] = "./" + rest
		}
	}
	return s
}
