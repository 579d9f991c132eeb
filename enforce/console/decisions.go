package console

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

const (
	// searchDepth is how many entries one request looks through.
	searchDepth = 250_000
	// listedContent is the most that is read and masked for a row of the list.
	listedContent = 16 << 10
)

type decisionsPage struct {
	Entries []*audit.Entry
	Oldest  int64 // the search went back to this index
	Gap     bool  // more came since the last poll than one page holds
	Tools   []string
	Rules   []string
}

// index reads a parameter that is a place in the log, or 0 if it is absent.
func (v *visit) index(name string) (int64, error) {
	if !v.Form.Has(name) {
		return 0, nil
	}
	n, err := strconv.ParseUint(v.Form.Get(name), 10, 62)
	if err != nil {
		return 0, badInput(fmt.Errorf("%s must be the number of an entry in the log", name))
	}
	return int64(n), nil
}

func (c *console) decisions(v *visit, f *frame) (_ any, err error) {
	field := func(name string) string { return strings.TrimSpace(v.Form.Get(name)) }
	q := audit.Query{
		Kind: audit.KindDecision, Verdict: field("verdict"),
		Agent: field("agent"), Session: field("session"), Tool: field("tool"), Rule: field("rule"),
	}
	if q.Verdict != "" {
		if err := new(verdict.Verdict).UnmarshalText([]byte(q.Verdict)); err != nil {
			return nil, badInput(err)
		}
	}
	tail := audit.Tail{Count: pageSize, Depth: searchDepth, Content: listedContent}
	if q.From, err = v.index("from"); err != nil {
		return nil, err
	}
	if tail.Before, err = v.index("before"); err != nil {
		return nil, err
	}
	pol := c.gate.Policy()
	p := &decisionsPage{Tools: pol.ToolNames()}
	for _, rule := range pol.Rules() {
		p.Rules = append(p.Rules, rule.ID)
	}
	var end int64
	p.Entries, p.Oldest, end, err = c.gate.Log().Latest(v.Context(), q, tail)
	p.Gap = p.Oldest > q.From
	f.Query.Del("from")
	f.Poll = f.With("from", strconv.FormatInt(end, 10), "poll", "1")
	return p, err
}

func (c *console) decision(v *visit, f *frame) (any, error) {
	index, err := v.index("index")
	if err != nil || f.Polled {
		return nil, err
	}
	found, _, _, err := c.gate.Log().Latest(v.Context(), audit.Query{From: index}, audit.Tail{Before: index + 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errNoPage
	}
	return found[0], nil
}

func (c *console) alerts(v *visit, _ *frame) (any, error) {
	return c.gate.Alerts().Recent(v.Context(), 2*pageSize)
}
