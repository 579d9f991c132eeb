package analysis_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestADraftListsUpToTwentyFilesOfAFolder(t *testing.T) {
	for files, folded := range map[int]bool{20: false, 21: true} {
		var lines []string
		for n := range files {
			lines = append(lines, fmt.Sprintf(`{"agent": {"role": "r"}, "tool": "file.read", "args": {"path": "data/%d"}}`, n))
		}
		source := draft(t, tempRoot(t), lines...).Source()
		assert.Equal(t, folded, strings.Contains(source, "data/*"), source)
	}
}

func TestAReviewSpellsOutAWildcardForUpToAHundredNames(t *testing.T) {
	root, p := tempRoot(t), compile(t, "name: p\ndefault: allow\nroles: {r: {tools: ['t*']}}")
	for used, proposed := range map[int]int{100: 100, 101: 1} {
		var lines []string
		for n := range used {
			lines = append(lines, fmt.Sprintf(`{"agent": {"role": "r"}, "tool": "t%d"}`, n))
		}
		storage, secret := logOf(t, p, root, lines)
		assert.Len(t, review(t, p, root, storage, secret)["r"].Proposed.Tools, proposed)
	}
}
