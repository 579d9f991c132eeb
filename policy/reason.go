package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stilegate/stilegate/verdict"
)

var defaultReasons = map[verdict.Verdict]string{
	verdict.Allow:    "No rule objects to this call.",
	verdict.Escalate: "No rule allows this call, so a person must approve it.",
	verdict.Deny:     "No rule allows this call, and the policy denies what it does not allow.",
}

var deeds = map[verdict.Verdict]string{
	verdict.Allow:       "allows",
	verdict.Conditional: "sets conditions on",
	verdict.Escalate:    "needs a person to approve",
	verdict.Deny:        "denies",
	verdict.Freeze:      "freezes whoever makes",
}

// describe words the reason of a rule that gives none.
func describe(r *Rule, when *site) string {
	start := "Rule " + r.ID + " " + deeds[r.Verdict]
	switch {
	case r.Verdict.Runs():
		return start + " this call."
	case when == nil:
		return start + " any call."
	}
	var names []string
	for _, t := range when.outline.Tests {
		if t.Field == "tool" || t.Field == "agent.role" {
			names = append(names, t.Texts()...)
		}
	}
	return start + " a call where " + masked(r.When, names) + "."
}

// literal finds comments, strings, and numbers with the comparison before them, if any.
var literal = regexp.MustCompile(`//.*|(?s:[bB]?[rR]""".*?"""|[bB]?[rR]'''.*?'''|"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?''')|` +
	`\b[bB]?[rR](?:"[^"]*"|'[^']*')|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?:[<>]=?\s*-?)?\b\d[\w.]*(?:\s*[<>])?`)

// masked returns a condition without the constants that an argument could be
// equal to, since reasons go into the log and arguments must not. It keeps
// limits, and the given names.
func masked(when string, names []string) string {
	const limit = 300
	text := literal.ReplaceAllStringFunc(when, func(s string) string {
		switch first, last := s[0], s[len(s)-1]; {
		case first == '/':
			return ""
		case first == '<', first == '>', last == '<', last == '>':
			return s
		case (first == '"' || first == '\'') && slices.Contains(names, s[1:len(s)-1]):
			return s
		}
		return "…"
	})
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}

// A failure is the reason for an error in one rule.
type failure struct {
	err    error
	base   bool // the default decided, not the rule
	reason string
}

// excuse words the reason of a decision in which the rule's condition failed.
// An agent tends to repeat its mistake, so the last few are kept.
func (r *rule) excuse(err error, fallback *verdict.Decision) string {
	var known []failure
	if last := r.failures.Load(); last != nil {
		known = *last
	}
	for _, f := range known {
		if f.err == err && f.base == (fallback != nil) { //nolint:errorlint // the very same error
			return f.reason
		}
	}
	reason := fmt.Sprintf("Rule %s could not be checked: %v. %s", r.ID, err, r.Reason)
	if fallback != nil {
		reason = fmt.Sprintf("%s Rule %s could not be checked: %v.", fallback.Reason, r.ID, err)
	}
	fresh := append([]failure{{err, fallback != nil, reason}}, known[:min(len(known), 3)]...)
	r.failures.Store(&fresh)
	return reason
}
