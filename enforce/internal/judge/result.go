package judge

import (
	"slices"

	"github.com/stilegate/stilegate/enforce/internal/session"
)

// ReadsResult reports whether the policy looks into the call's result.
func (t *Trial) ReadsResult() bool {
	return slices.ContainsFunc(t.Acts, func(a Act) bool { return a.Plan.ReadsResult() })
}

// Foreseen returns the labels that the call's result is sure to get, and those
// that depend on what it is. Either list may repeat a label.
func (t *Trial) Foreseen() (sure, may []string) {
	for _, a := range t.Acts {
		if labels := a.Plan.MayLabel(a.Action); a.Plan.ReadsResult() {
			may = append(may, labels...)
		} else {
			sure = append(sure, labels...)
		}
	}
	return sure, may
}

// A Result is what came back from a call.
type Result struct {
	Value  any  // as parsed, if the policy reads it
	Spoken bool // it is all that the tool said, be it a failure
	Failed bool
}

// A Lesson is what the policy makes of a result.
type Lesson struct {
	Labels   []string
	Memories []session.Memory
	NoEffect bool
}

// Learn asks the policy's sources, catalogue and remember about a result, with
// the session as t.Action has it now.
func (t *Trial) Learn(r Result) (l Lesson) {
	for _, a := range t.Acts {
		a.Session = t.Action.Session
		l.Labels = append(l.Labels, a.Plan.Labels(a.Action, r.Value)...)
		switch {
		case !r.Spoken:
		case a.Plan.Failed(a.Action, r.Value):
			l.NoEffect = l.NoEffect || len(t.Acts) == 1 || a.Action == &t.Action
		case !r.Failed:
			for _, m := range a.Plan.Remember(a.Action, r.Value) {
				l.Memories = append(l.Memories, session.Memory(m))
			}
		}
	}
	return l
}
