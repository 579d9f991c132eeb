package enforce

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/verdict"
)

// A Refusal is the error for a call that did not run. Its text says which rule
// decided and why, and is meant to be shown to the model.
type Refusal struct {
	verdict.Decision
	Tool string
	// Entry is the decision's id in the log, or zero if it could not be logged.
	Entry audit.ID

	cause error
}

// Error says what was refused, by which rule, and why.
func (r *Refusal) Error() string {
	tool := r.Tool
	if tool == "" || strings.ContainsFunc(tool, func(c rune) bool { return c == ' ' || !unicode.IsPrint(c) }) {
		tool = strconv.Quote(tool)
	}
	outcome := "denied"
	if r.Verdict == verdict.Escalate {
		outcome = "needs a person's approval"
	}
	text := fmt.Sprintf("%s %s (%s): %s", tool, outcome, r.Rule, r.Reason)
	if r.cause != nil {
		text += " (" + r.cause.Error() + ")"
	}
	return text
}

// Unwrap returns the fault that kept the gate from judging or recording the
// call, if there was one.
func (r *Refusal) Unwrap() error { return r.cause }
