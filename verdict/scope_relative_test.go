package verdict_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

func TestRelativeUndoesAnchor(t *testing.T) {
	scope := verdict.Scope{
		Read: []string{".", "data/**", "./a:b", "/elsewhere/**"}, Write: []string{"out/*.csv", "mem:notes/*"},
		Commands: []string{"./build.sh all", "git status"},
	}
	for _, name := range []string{"plain", "my [work] {1}"} {
		root := filepath.Join(t.TempDir(), name)
		anchored, err := scope.Anchor(root, nil)
		require.NoError(t, err)
		assert.Equal(t, scope, anchored.Relative(root))
		assert.Equal(t, anchored, anchored.Relative(root+"2"))
	}
}
