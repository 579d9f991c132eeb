package replay

import (
	"iter"
	"sync"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

type tally struct {
	*Config
	report  Report
	calls   int64 // in the period or not
	groups  map[groupKey]*Group
	skipped map[string]*Skipped
}

type groupKey struct {
	rule     string
	from, to verdict.Verdict
}

func (t *tally) add(e *audit.Entry, again *rejudged) error {
	if t.calls++; e.Time.Before(t.Since) || !t.Until.IsZero() && !e.Time.Before(t.Until) {
		return nil
	}
	t.report.Calls++
	if again.Unjudged != "" {
		t.skip(e, again.Unjudged)
	}
	if !again.Changed {
		return nil
	}
	t.report.Changed++
	key := groupKey{again.Rule, e.Decision.Verdict, again.Verdict}
	if key.from.Stricter(key.to) {
		key.rule = e.Decision.Rule
		t.report.Loosened++
	}
	g := t.groups[key]
	if g == nil {
		g = &Group{Rule: key.rule, From: key.from, To: key.to}
		t.groups[key], t.report.Groups = g, append(t.report.Groups, g)
	}
	if g.Count++; g.Count > Listed && t.Each == nil {
		return nil
	}
	change := t.change(e, again)
	if g.Count <= Listed {
		g.Changes = append(g.Changes, change)
	}
	if t.Each == nil {
		return nil
	}
	return t.Each(change)
}

const longestArgs = 64 << 10

func (t *tally) change(e *audit.Entry, again *rejudged) *Change {
	d := e.Decision
	c := &Change{
		Call: t.calls, Index: e.Index, Time: e.Time, Agent: d.Agent, Session: d.Session, Tool: d.Tool,
		Was: Side{d.Verdict, d.Rule, d.Reason}, Now: Side{again.Verdict, again.Rule, again.Reason},
	}
	if e.Content != nil && len(e.Content.Args) <= longestArgs {
		c.Args = audit.Mask(e.Content.Args)
	}
	return c
}

func (t *tally) skip(e *audit.Entry, why string) {
	t.report.Unjudged++
	s := t.skipped[why]
	if s == nil {
		s = &Skipped{Why: why}
		t.skipped[why], t.report.Skipped = s, append(t.report.Skipped, s)
	}
	if s.Count++; s.Count <= Listed {
		s.Indexes = append(s.Indexes, e.Index)
	}
}

// ahead reads and decrypts on another core, a batch at a time.
func ahead(entries iter.Seq2[*audit.Entry, error]) iter.Seq2[*audit.Entry, error] {
	const mostEntries, mostBytes = 512, 1 << 20
	type read struct {
		entry *audit.Entry
		err   error
	}
	return func(yield func(*audit.Entry, error) bool) {
		batches, stop := make(chan []read, 2), make(chan struct{})
		var reader sync.WaitGroup
		defer reader.Wait()
		defer close(stop)
		reader.Go(func() {
			defer close(batches)
			var batch []read
			size := 0
			send := func() bool {
				select {
				case batches <- batch:
					batch, size = make([]read, 0, mostEntries), 0
					return true
				case <-stop:
					return false
				}
			}
			for e, err := range entries {
				if batch = append(batch, read{e, err}); err == nil && e.Content != nil {
					size += len(e.Content.Args) + len(e.Content.Facts) + len(e.Content.Seen)
				}
				if (len(batch) == mostEntries || size >= mostBytes) && !send() {
					return
				}
			}
			send()
		})
		for batch := range batches {
			for _, r := range batch {
				if !yield(r.entry, r.err) {
					return
				}
			}
		}
	}
}
