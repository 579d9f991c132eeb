// Package approval keeps the calls that wait for a person.
//
// The gate parks an escalated call in an [Inbox]. People approve or reject it
// there, and an approval releases that one act, with those arguments, exactly
// once. Nothing here approves more than one call at a time.
package approval

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A State says where a held call stands.
type State string

// The states.
const (
	Pending  State = "pending"
	Approved State = "approved" // it runs when it is next tried
	Used     State = "used"
	Rejected State = "rejected"
	Expired  State = "expired"
)

// Held is a call that needs a person, with what they need to decide. Its texts
// come from agents: escape them wherever they are shown.
type Held struct {
	ID      string    `json:"id"`
	State   State     `json:"state"`
	Time    time.Time `json:"time"` // of the call
	Expires time.Time `json:"expires"`

	Party
	Task  string  `json:"task,omitempty"`
	Chain []Party `json:"chain,omitempty"` // who handed the work over, nearest first

	Tool string `json:"tool"`
	// Args are what would run, after any conditions. [Inbox.List] leaves them
	// out if Size is over 4 KiB.
	Args    json.RawMessage `json:"args,omitempty"`
	Size    int             `json:"size"`
	Changed bool            `json:"changed,omitempty"` // by conditions

	Rule     string           `json:"rule"`
	Reason   string           `json:"reason"`
	Severity verdict.Severity `json:"severity"`
	Policy   verdict.PolicyID `json:"policy"`
	Labels   []string         `json:"labels,omitempty"`  // of the session
	Carried  []string         `json:"carried,omitempty"` // labels whose content is in Args
	Recent   []Recent         `json:"recent,omitempty"`  // the session's last calls, oldest first
	// RanBefore is when the same act was last released, if that was lately.
	RanBefore time.Time `json:"ran_before,omitzero"`

	// Needs has an entry for each rule and guard that escalates. All must be met.
	Needs []policy.Approvers `json:"needs"`
	Votes []Vote             `json:"votes,omitempty"` // a rejection comes last

	// Act is a keyed hash of who does what, and of Needs. Calls with one Act are one request.
	Act string `json:"act"`
	// Given is the same for the call before conditions, if they changed it.
	Given string `json:"given,omitempty"`
}

// A Party is an agent in a session.
type Party struct {
	Agent   verdict.Agent `json:"agent"`
	Session string        `json:"session"`
}

// Recent is an earlier call of a session.
type Recent struct {
	Time    time.Time       `json:"time"`
	Tool    string          `json:"tool"`
	Args    string          `json:"args,omitempty"` // their beginning
	Verdict verdict.Verdict `json:"verdict"`
}

// A Vote is one answer to a held call.
type Vote struct {
	// By is a person's name, "owner" for whoever owns the state, or "user".
	By        string            `json:"by"`
	User      bool              `json:"user,omitempty"` // the person in the conversation, as the host reports
	Approves  bool              `json:"approves"`
	Reason    string            `json:"reason,omitempty"`
	Time      time.Time         `json:"time"`
	Signature *person.Signature `json:"signature,omitempty"`
}

// The purposes for which people sign votes.
const (
	PurposeApprove = "approval"
	PurposeReject  = "rejection"
)

// statement is what a person signs. It holds the arguments only as a hash that
// Act salts, so that it can stand in the log.
func (h *Held) statement() []byte {
	shown := sha256.Sum256(fmt.Appendf(nil, "%s %q %s", h.Act, h.Tool, h.Args))
	return fmt.Appendf(nil, "%s %x", h.ID, shown)
}

// AsksUser reports whether the call still waits for the person in the conversation.
func (h *Held) AsksUser() bool {
	return h.State == Pending && needsUser(h.Needs) && !slices.ContainsFunc(h.Votes, Vote.byUser)
}

func needsUser(needs []policy.Approvers) bool {
	return slices.ContainsFunc(needs, func(n policy.Approvers) bool { return n.User })
}

func (v Vote) byUser() bool { return v.User }

// open reports whether the call can still come to run.
func (h *Held) open() bool { return h.State == Pending || h.State == Approved }
