//go:build unix

package canon

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

// largest makes the command at each limit, or that many past it.
var largest = map[string]func(more int) string{
	"4 MiB": func(more int) string {
		const start, end = "cat >notes <<'E'\n", "\nE"
		return start + strings.Repeat("A line of notes\n", maxCommand/16+1)[:maxCommand-len(start)-len(end)+more] + end
	},
	"10000 actions": func(more int) string { return strings.Repeat("git add -- \"my notes.txt\"\n", maxSteps+more) },
	"1000 levels":   func(more int) string { return strings.Repeat("a && ", maxDepth-2+more) + "a" },
}

func TestLimitsOfACommandFromBothSides(t *testing.T) {
	r := tree(t)
	for cause, command := range largest {
		_, err := r.Expand(verdict.Exec, map[string]any{"command": command(0)})
		require.NoError(t, err, cause)
		_, err = r.Expand(verdict.Exec, map[string]any{"command": command(1)})
		assert.ErrorContains(t, err, cause)
	}
}

func TestLimitOfWordsFromBothSides(t *testing.T) {
	r := tree(t)
	for words, passes := range map[int]bool{249_000: true, 500_001: false} {
		for _, args := range []map[string]any{{"command": strings.Repeat("a ", words)}, {"argv": slices.Repeat([]any{"a"}, words)}} {
			if _, err := r.Expand(verdict.Exec, args); passes {
				require.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "too many words")
			}
		}
	}
}

func TestLimitsOfAPathFromBothSides(t *testing.T) {
	var links []string
	for i := range maxLinks + 1 {
		links = append(links, fmt.Sprintf("%d -> %d", i+1, i))
	}
	r := tree(t, links...)
	_, err := r.Path(fmt.Sprint(maxLinks))
	require.NoError(t, err)
	_, err = r.Path(fmt.Sprint(maxLinks + 1))
	require.ErrorContains(t, err, "more than 40 symbolic links")

	longest := strings.Repeat("./", maxPath/2-1) + "a"
	_, err = r.Path(longest)
	require.NoError(t, err)
	_, err = r.Path(longest + "a")
	assert.ErrorContains(t, err, "4096 bytes")
}

func BenchmarkLargestCommand(b *testing.B) {
	r := tree(b)
	for name, command := range largest {
		args := map[string]any{"command": command(0)}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := r.Expand(verdict.Exec, args)
				require.NoError(b, err)
			}
		})
	}
}
