package verdict

import "time"

// A Decision is the verdict on an action, and where it came from. The zero
// value denies.
type Decision struct {
	Verdict  Verdict  `json:"verdict"`
	Severity Severity `json:"severity"`
	// Freezes is whom a Freeze verdict covers.
	Freezes Extent `json:"freezes,omitzero"`
	// Rule is a rule's id, "default", "guard:NAME" or "budget:ID".
	Rule     string   `json:"rule"`
	Reason   string   `json:"reason"`
	Category string   `json:"category,omitempty"`
	Policy   PolicyID `json:"policy"`
	// Conditions is nil unless a matching rule sets some and the call may
	// still run. Decisions may share it: do not change it.
	Conditions *Conditions `json:"conditions,omitempty"`
}

// A PolicyID names one exact version of a policy.
type PolicyID struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Hash    string `json:"hash"` // SHA-256 of the source, in hex
}

// Conditions are the terms of every matching rule, under which a call runs.
type Conditions struct {
	Set     map[string]any `json:"set,omitempty"`     // arguments to replace, as JSON values
	Timeout time.Duration  `json:"timeout,omitempty"` // the shortest of the rules'; 0 for none
	Notify  []string       `json:"notify,omitempty"`  // whom to alert when the call is let through
}

// The rules that a decision names when no rule of the policy made it.
const (
	RuleDefault       = "default"
	GuardScope        = "guard:scope"
	GuardArgs         = "guard:args"
	GuardSelf         = "guard:self"
	GuardAddress      = "guard:address"
	GuardFrozen       = "guard:frozen"
	GuardIrreversible = "guard:irreversible"
	GuardLeak         = "guard:leak"
	GuardExposure     = "guard:exposure"
	GuardUntrusted    = "guard:untrusted"
	GuardLoop         = "guard:loop"
	// GuardSession refuses a call that has no open session with a valid grant.
	GuardSession = "guard:session"
	// GuardSandbox reports what a command tried, and its sandbox refused.
	GuardSandbox = "guard:sandbox"
	// GuardFault refuses a call that the gate could not judge or record.
	GuardFault = "guard:fault"
	// GuardChanged holds a tool whose definition is not the one that was first seen.
	GuardChanged = "guard:changed"
)
