package evidence

import (
	"time"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A Case sets a policy's hazards, rules and tests against what its log shows.
type Case struct {
	Policy verdict.PolicyID `json:"policy"`
	Made   time.Time        `json:"made"`
	Since  time.Time        `json:"since,omitzero"`
	Until  time.Time        `json:"until,omitzero"`

	Gaps    []Gap    `json:"gaps"` // the gravest kinds first
	Hazards []Hazard `json:"hazards"`
	// Rules has the policy's rules in its order, and then whatever else decided:
	// the default, guards, budgets, and rules of other versions.
	Rules     []*Rule    `json:"rules"`
	Tests     []Test     `json:"tests"`
	Versions  []*Version `json:"versions"` // in the order in which the log first names them
	Obedience Obedience  `json:"acknowledgements"`

	Decisions Counts       `json:"decisions"`
	Axis      Axis         `json:"axis"`
	Trend     []Counts     `json:"trend"`
	Log       audit.Report `json:"log"` // as verified; the case covers the entries under its checkpoint
}

// A Gap is something that the case cannot show.
type Gap struct {
	// Kind is "not-obeyed", "not-acknowledged", "only-observed", "failing-test",
	// "no-rule", "no-test", "no-hazards", "not-in-force" or "not-approved".
	Kind    string `json:"kind"`
	Subject string `json:"subject"`
	Text    string `json:"text"`
}

// A Hazard is something that can go wrong, with the rules that control it.
type Hazard struct {
	Name  string   `json:"name"`
	Text  string   `json:"text"`
	Rules []string `json:"rules"`
}

// A Rule is a rule with its tests and its record. The counts take in all
// versions of the policy that have a rule of this id.
type Rule struct {
	ID       string       `json:"id"`
	Written  *policy.Rule `json:"written,omitempty"` // if it is one of the policy's
	Tests    []int        `json:"tests,omitempty"`   // by their lines
	Decided  Counts       `json:"decided"`
	Observed int64        `json:"observed,omitempty"` // of those, how many were not enforced
	Trend    []int64      `json:"trend"`
	Latest   *int64       `json:"latest,omitempty"` // the index of its last decision
}

// A Test is one of the policy's tests that wants a verdict, as it ran.
type Test struct {
	Line int             `json:"line"`
	Name string          `json:"name,omitempty"`
	Tool string          `json:"tool"`
	Want verdict.Verdict `json:"want"`
	Got  verdict.Verdict `json:"got"`
	// Rules are those that gave the verdict: the one named, and any other that
	// matched with the same.
	Rules []string `json:"rules"`
}

// A Version is one text of the policy, as the log knows it.
type Version struct {
	Policy verdict.PolicyID `json:"policy"`
	Number int              `json:"number,omitempty"` // in the registry
	Steps  []Step           `json:"steps,omitempty"`

	// Its decisions in the period.
	Decisions int64     `json:"decisions"`
	First     time.Time `json:"first,omitzero"`
	Last      time.Time `json:"last,omitzero"`
}

// A Step is the writing or a promotion of a version, with those who signed for it.
type Step struct {
	Kind    string    `json:"kind"` // "written", "promoted" or "restored"
	Time    time.Time `json:"time"`
	Index   int64     `json:"index"`
	Signers []Signer  `json:"signers"`

	statement string
}

// A Signer is a person whose signature was checked.
type Signer struct {
	Name string `json:"name"`
	Line int    `json:"line,omitempty"` // of defence
	Key  string `json:"key"`
}

// Title returns the policy's name and version.
func (c *Case) Title() string {
	if c.Policy.Version == "" {
		return c.Policy.Name
	}
	return c.Policy.Name + " " + c.Policy.Version
}
