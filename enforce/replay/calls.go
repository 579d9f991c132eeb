package replay

import (
	"cmp"
	"fmt"
	"io"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/line"
	"github.com/stilegate/stilegate/policy/analysis"
	"github.com/stilegate/stilegate/verdict"
)

// Calls streams JSON Lines of calls, as [Lines] reads them, for analysis. Each
// has the verdict that it wants, or else allow.
func Calls(in io.Reader) analysis.Calls {
	return func(yield func(*analysis.Call, error) bool) {
		earlier := map[string]analysis.Call{}
		lines := readLines(in)
		for lines.next() {
			l, err := line.Parse(lines.text)
			if err = cmp.Or(lines.bad, err); err == nil {
				l.Args, _, err = canon.Args(l.Args)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w: %w; a file of calls has one JSON object on each line", lines.number, enforce.ErrNoCall, err))
				return
			}
			c := earlier[l.Session]
			if l.Agent != nil && *l.Agent != c.Agent {
				c = analysis.Call{Agent: *l.Agent}
			}
			if c.Session, c.Parent = l.Session, cmp.Or(l.Parent, c.Parent); l.Session != "" {
				earlier[l.Session] = c
			}
			c.Tool, c.Args, c.Facts, c.Result, c.Verdict = l.Tool, l.Args, nil, l.Result, verdict.Allow
			if l.Facts != nil {
				c.Facts = l.Facts.JSON
			}
			if l.Want != nil {
				c.Verdict = *l.Want
			}
			if !yield(&c, nil) {
				return
			}
		}
		if err := lines.failure(); err != nil {
			yield(nil, err)
		}
	}
}
