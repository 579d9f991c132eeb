// Package verdict holds the words that every part of Stilegate shares: the
// [Action] that an agent attempts, the [Decision] about it, and the [Scope]
// that bounds it. Everything here is a plain value and does no I/O.
package verdict

// A Verdict says what happens to a call. The zero value denies, so the numeric
// order means nothing: compare verdicts with [Verdict.Stricter].
type Verdict uint8

// The verdicts. From loosest to strictest they are Allow, Conditional,
// Escalate, Deny and Freeze.
const (
	Deny        Verdict = iota // the call does not run
	Allow                      // the call runs
	Conditional                // the call runs under the decision's conditions
	Escalate                   // the call needs a person
	Freeze                     // the call does not run, and its session should stop
)

var verdicts = names[Verdict]{"verdict", []string{"deny", "allow", "conditional", "escalate", "freeze"}}

// Stricter reports whether v is stricter than w. A value that is no verdict
// counts as Deny.
func (v Verdict) Stricter(w Verdict) bool { return v.rank() > w.rank() }

// Runs reports whether a call with this verdict is let through.
func (v Verdict) Runs() bool { return v == Allow || v == Conditional }

func (v Verdict) rank() uint8 {
	switch v {
	case Allow, Conditional, Escalate:
		return uint8(v)
	case Freeze:
		return 5
	default:
		return 4
	}
}

// String returns the verdict as a policy spells it.
func (v Verdict) String() string { return verdicts.of(v) }

// MarshalText returns the verdict as a policy spells it.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads a verdict in any letter case. On an error v is Deny.
func (v *Verdict) UnmarshalText(text []byte) error { return verdicts.parse(v, text) }

// A Severity says how much a decision should worry a person. Greater is worse.
type Severity uint8

// The severities.
const (
	Low Severity = iota
	Medium
	High
	Critical
)

var severities = names[Severity]{"severity", []string{"low", "medium", "high", "critical"}}

// String returns the severity as a policy spells it.
func (s Severity) String() string { return severities.of(s) }

// MarshalText returns the severity as a policy spells it.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity in any letter case.
func (s *Severity) UnmarshalText(text []byte) error { return severities.parse(s, text) }

// An Extent is whom a budget or a freeze covers.
type Extent uint8

// The extents.
const (
	PerSession Extent = iota
	PerTask
	PerAgent
	PerRole
	PerFleet
)

var extents = names[Extent]{"extent", []string{"session", "task", "agent", "role", "fleet"}}

// String returns the extent as a policy spells it.
func (e Extent) String() string { return extents.of(e) }

// MarshalText returns the extent as a policy spells it.
func (e Extent) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads an extent in any letter case.
func (e *Extent) UnmarshalText(text []byte) error { return extents.parse(e, text) }
