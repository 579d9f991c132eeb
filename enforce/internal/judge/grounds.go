package judge

import (
	"maps"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/verdict"
)

// Seen returns the part of session.seen that judging has read.
func (t *Trial) Seen() (seen map[string]any) {
	if t.First != nil {
		seen = t.First.Seen
	}
	for _, a := range t.Acts {
		seen = mergeSeen(seen, a.Plan.SeenBy(a.Action))
	}
	return seen
}

// mergeSeen joins two parts of session.seen, and changes neither.
func mergeSeen(all, part map[string]any) map[string]any {
	if all == nil {
		return part
	}
	all = maps.Clone(all)
	for name, table := range part {
		earlier, _ := all[name].(map[string]any)
		more, _ := table.(map[string]any)
		all[name] = canon.With(earlier, more)
	}
	return all
}

// StepsHash stands for the files and programs that the call resolved to, or is
// 0 if it names none.
func (t *Trial) StepsHash() uint64 {
	if t.expanded == nil && t.Acts != nil || t.expanded != nil && t.expanded.tool == verdict.HTTP {
		return 0
	}
	var h xxhash.Digest
	h.Reset()
	for _, a := range t.Acts {
		if a.Step == nil {
			continue
		}
		name := a.Step.Path
		if a.Tool == verdict.Exec {
			name, _ = a.Step.Argv[0].(string)
		}
		_, _ = h.WriteString(name) // a hash does not fail
		_, _ = h.WriteString("\x00")
	}
	return h.Sum64()
}
