package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/policy/internal/strict"
)

// A Problem is an error or a warning at a place in a policy.
type Problem struct {
	File    string `json:"file,omitempty"` // as given to Load
	Line    int    `json:"line"`           // from 1
	Column  int    `json:"column"`         // in characters, from 1
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// String returns the problem as "file:line:column: message; fix".
func (p Problem) String() string {
	s := fmt.Sprintf("%s:%d:%d: %s", cmp.Or(p.File, "policy"), p.Line, p.Column, p.Message)
	if p.Fix != "" {
		s += "; " + p.Fix
	}
	return s
}

// Problems is the error of a policy that does not compile: all that is wrong
// with it, in file order, up to the first thousand.
type Problems []Problem

// Error returns one line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

func report(file string, found []strict.Problem) []Problem {
	var ps []Problem
	for _, p := range found[:min(len(found), strict.MaxProblems)] {
		ps = append(ps, Problem{file, p.Line, p.Column, printable(p.Message), printable(p.Fix)})
	}
	slices.SortFunc(ps, func(a, b Problem) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column, strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(ps)
}

// printable shortens text, and escapes what a terminal would obey or hide.
func printable(text string) string {
	const limit = 500
	var b strings.Builder
	for _, r := range text {
		switch {
		case b.Len() > limit:
			return b.String() + "…"
		case strconv.IsPrint(r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
