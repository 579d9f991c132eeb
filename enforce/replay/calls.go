package replay

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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
		lines := bufio.NewReaderSize(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), 64<<10)
		earlier := map[string]analysis.Call{}
		var text []byte
		for number, last := 1, false; !last; number++ {
			var err error
			text, err = readLine(lines, text[:0])
			if last = errors.Is(err, io.EOF); err != nil && !last {
				yield(nil, err)
				return
			}
			call := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
			if len(call) == 0 {
				continue
			}
			l, err := line.Parse(call)
			if len(text) > MaxLine {
				err = fmt.Errorf("it is longer than %d MiB", MaxLine>>20)
			} else if err == nil {
				l.Args, _, err = canon.Args(l.Args)
			}
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w: %w; a file of calls has one JSON object on each line", number, enforce.ErrNoCall, err))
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
	}
}
