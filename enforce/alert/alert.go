// Package alert tells people of the few things that need them.
//
// An [Outbox] takes alerts without making anyone wait, groups them under a
// flood, and keeps them in a store. From there any process that has a [Sink]
// delivers them, whichever process raised them, and tries again until it succeeds.
//
// An alert holds only what the audit log holds in clear: never a call's
// arguments, facts or result.
package alert

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/stilegate/stilegate/verdict"
)

// A Kind says what raised an alert.
type Kind string

// The kinds that a gate raises. Other code may raise its own.
const (
	Decision Kind = "decision" // of high or critical severity
	Freeze   Kind = "freeze"
	Held     Kind = "held"
	Budget   Kind = "budget" // near its cap
	Repeat   Kind = "repeat" // an agent keeps hitting one rule
	Notify   Kind = "notify" // a rule's condition
	Policy   Kind = "policy" // a file or a version did not go live
)

// An Alert is one thing that a person should know. Its texts may come from
// agents: escape them for wherever they are shown.
type Alert struct {
	// ID is the same each time that delivery is tried.
	ID       string           `json:"id"`
	Kind     Kind             `json:"kind"`
	Severity verdict.Severity `json:"severity"`
	Time     time.Time        `json:"time"`
	Agent    verdict.Agent    `json:"agent,omitzero"`
	Session  string           `json:"session,omitempty"`
	// Resource is the tool, budget or policy concerned, or whom a freeze covers.
	// It is never a call's path or host, which are arguments.
	Resource string   `json:"resource,omitempty"`
	Rule     string   `json:"rule,omitempty"`
	Text     string   `json:"text"`
	To       []string `json:"to,omitempty"`   // whom a rule's notify condition names
	Held     string   `json:"held,omitempty"` // the id of the held call
	// Observed says that the verdict was not enforced.
	Observed bool `json:"observed,omitempty"`
	// Index is the place in the log of the entry behind it, or -1 if there is none.
	Index int64 `json:"index"`
	// Count is how many alerts this one stands for. It shows the last of them.
	Count int `json:"count"`
	// Waiting, in [Outbox.Recent], names the sinks that have failed to take it, and why.
	Waiting map[string]string `json:"waiting,omitempty"`
}

// String returns the alert as one line, in which all characters are visible.
func (a Alert) String() string {
	var line strings.Builder
	fmt.Fprintf(&line, "[%s] %s", a.Severity, a.Kind)
	if a.Count > 1 {
		fmt.Fprintf(&line, " (%d alerts, the last shown)", a.Count)
	}
	if a.Observed {
		line.WriteString(" (not enforced)")
	}
	fmt.Fprintf(&line, ": %s", a.Text)
	for _, part := range [][2]string{
		{"agent", a.Agent.ID}, {"resource", a.Resource}, {"rule", a.Rule}, {"held", a.Held}, {"to", strings.Join(a.To, ", ")},
	} {
		if part[1] != "" {
			fmt.Fprintf(&line, " %s=%q", part[0], part[1])
		}
	}
	if a.Index >= 0 {
		fmt.Fprintf(&line, " index=%d", a.Index)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, line.String())
}

const maxName, maxText = 256, 1000

// trim bounds the texts that an agent chooses.
func (a *Alert) trim() {
	a.Text = cut(a.Text, maxText)
	for _, name := range []*string{&a.Agent.ID, &a.Agent.Role, &a.Session, &a.Resource} {
		*name = cut(*name, maxName)
	}
}

func cut(s string, most int) string {
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}
