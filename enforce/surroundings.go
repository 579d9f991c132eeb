package enforce

import (
	"cmp"
	"path/filepath"

	"github.com/stilegate/stilegate/verdict"
)

// surroundings is where on this machine a gate stands.
type surroundings struct {
	root string
}

func (g *Gate) openSurroundings() (err error) {
	g.root, err = filepath.Abs(cmp.Or(g.config.Root, "."))
	return err
}

// anchor compiles a scope whose relative paths start at the root.
func (s *surroundings) anchor(scope verdict.Scope) (*verdict.Matcher, error) {
	anchored, err := scope.Anchor(s.root, nil)
	if err != nil {
		return nil, err
	}
	return anchored.Compile()
}
