package strict

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// nearest returns the candidate that word is most likely a misspelling of, or
// "" if none is close.
func nearest(word string, candidates []string) string {
	best, least := "", min(len(word)/4, 2)+2
	for _, c := range candidates {
		if len(c) >= len(word)+least || len(word) >= len(c)+least || len(c) > 200 {
			continue
		}
		if d := Distance(word, c); d < least && d < len(word) {
			best, least = c, d
		}
	}
	return best
}

// Distance counts the slips between two names. Letter case counts for nothing,
// and two swapped neighbours for one.
func Distance(a, b string) int {
	a, b = strings.ToLower(a), strings.ToLower(b)
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && len(a) == len(b) {
		for i := range len(a) - 1 {
			if a[i] != b[i] {
				if a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
					return 1
				}
				break
			}
		}
	}
	return d
}

// maxCompared keeps a file with very many mistakes and names from taking long.
const maxCompared = 1_000_000

// Suggest words the fix for a name that is not among the candidates.
func (n Node) Suggest(word string, candidates []string, otherwise string) string {
	if n.doc.compared += len(candidates); n.doc.compared > maxCompared {
		return otherwise
	}
	if near := nearest(word, candidates); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}
