package audit

import (
	"encoding/hex"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

// Kinds of entry. The log itself also writes "prune" and "log-key".
const (
	KindDecision = "decision"
	KindOutcome  = "outcome"
	// KindFreeze is an [Event] that holds whether or not it can be written. So the
	// log keeps it through an outage, although appending it fails.
	KindFreeze = "freeze"

	kindPrune    = "prune"
	kindRotation = "log-key"
)

// A Decision is the entry for one judged call.
//
// An entry that would pass 65,535 bytes has its texts and lists cut short, and
// is kept uncut as [Content.Whole]. Bytes that are not UTF-8 become U+FFFD.
type Decision struct {
	Time       time.Time        `json:"time"` // the zero value means now
	Agent      verdict.Agent    `json:"agent,omitzero"`
	Session    string           `json:"session,omitempty"`
	Task       string           `json:"task,omitempty"`
	Parent     string           `json:"parent,omitempty"` // the session that handed over the work
	Grant      string           `json:"grant,omitempty"`
	Tool       string           `json:"tool"`
	Verdict    verdict.Verdict  `json:"verdict"`
	Rule       string           `json:"rule"`
	Reason     string           `json:"reason,omitempty"`
	Severity   verdict.Severity `json:"severity"`
	Category   string           `json:"category,omitempty"`
	Policy     verdict.PolicyID `json:"policy"`
	Labels     []string         `json:"labels,omitempty"`  // of the session
	Carried    []string         `json:"carried,omitempty"` // labels whose content is in the arguments
	Amounts    []Amount         `json:"amounts,omitempty"`
	Conditions []string         `json:"conditions,omitempty"` // names only
	Isolation  string           `json:"isolation,omitempty"`  // kernel, gvisor or none
	Held       string           `json:"held,omitempty"`       // the held call that this one made, repeated or released
	Observed   bool             `json:"observed,omitempty"`   // the verdict was not enforced
}

// An Amount is what a call reserved or used.
type Amount struct {
	Budget string         `json:"budget,omitempty"`
	Unit   string         `json:"unit,omitempty"`
	Value  verdict.Amount `json:"value"`
}

// An Outcome is the entry for how a call ended.
type Outcome struct {
	Time     time.Time `json:"time"` // the zero value means now
	Decision ID        `json:"decision"`
	Status   Status    `json:"status"`
	Size     int64     `json:"size"`             // of the result, in bytes
	Hash     Digest    `json:"hash,omitzero"`    // of the result, from [Log.Digest]
	Labels   []string  `json:"labels,omitempty"` // that the result added to the session
	Usage    []Amount  `json:"usage,omitempty"`
}

// A Status says how a call ended.
type Status string

// The statuses.
const (
	OK        Status = "ok"
	Failed    Status = "error"
	NoEffect  Status = "no-effect"
	Abandoned Status = "abandoned"
)

// An Event is any other entry: a grant, a handoff, an approval.
type Event struct {
	Kind    string        `json:"-"`
	Time    time.Time     `json:"time"` // the zero value means now
	Agent   verdict.Agent `json:"agent,omitzero"`
	Session string        `json:"session,omitempty"`
	Task    string        `json:"task,omitempty"`
	// Body is marshalled into the log, in clear text. [Read] gives it back as a
	// [encoding/json.RawMessage]. One that is too long for an entry is left out,
	// and kept in [Content.Whole].
	Body any `json:"body,omitempty"`
	// Behind lets [Log.Event] return before the entry is durable. Without it
	// the call waits, in a buffered log too.
	Behind bool `json:"-"`
}

// A Receipt names an entry that was appended.
type Receipt struct {
	ID ID

	batch *batch
	place int
}

// Index returns the entry's place in the log, or -1 while it is not written.
// For one that is written behind, it is known after [Log.Sync].
func (r Receipt) Index() int64 {
	if r.batch == nil {
		return -1
	}
	select {
	case <-r.batch.done:
		if r.batch.err == nil {
			return r.batch.first + int64(r.place)
		}
	default:
	}
	return -1
}

// An ID names an entry among those of all processes. It is 10 random bytes for
// the [Log] that wrote it and a count of 6 bytes, and is spelled in hex.
type ID [16]byte

// String returns the id in hex.
func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText returns the id in hex.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText reads 32 hex digits.
func (id *ID) UnmarshalText(text []byte) error { return unhex((*[16]byte)(id), text) }

// A Digest is a keyed hash: without the secret, a guess at what was hashed
// cannot be tested.
type Digest [16]byte

// MarshalText returns the digest in hex.
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText reads 32 hex digits.
func (d *Digest) UnmarshalText(text []byte) error { return unhex((*[16]byte)(d), text) }

func unhex(dst *[16]byte, text []byte) error {
	if len(text) == 2*len(dst) {
		if _, err := hex.Decode(dst[:], text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.40q is not 32 hex digits", text)
}
