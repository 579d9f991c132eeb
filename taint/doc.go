// Package taint recognises labelled content when it turns up again, without
// keeping the content.
//
// [Key.Index] fingerprints a value, and [Index.Scan] looks for it in another.
// Values are JSON values (nil, bool, numbers, string, []any, map[string]any),
// []byte or [verdict.Unknown]; any other type is taken as its JSON text. Strings
// are compared one by one, as decoded. A scan finds, in any string, key or number:
//
//   - a run of 32 bytes or more of a labelled string, and sometimes one of 20 to 31;
//   - a whole value or word of 6 to 31 bytes that looks like a secret, an email
//     address, a random id or a card number, in any case of its ASCII letters, and
//     wherever it stood in the labelled value.
//
// It finds them as they are, and under up to four layers of base64, hex, URL
// encoding and backslash escapes.
//
// Boilerplate is not content: JSON keys that name a field, and any run that holds
// fewer than four letters or digits, where repeats of one character count once.
//
// Content that is reworded, compressed, encrypted or cut into short pieces is
// not found.
package taint

import "time"

// Untrusted is the label of content that may hold an attacker's instructions.
const Untrusted = "untrusted"

// An Origin is the call that labelled content came from.
type Origin struct {
	Tool     string    `json:"tool"`
	Decision string    `json:"decision,omitempty"` // the id of the decision that let the call through
	Time     time.Time `json:"time,omitzero"`
}

// A Hit says that a value carries labelled content.
type Hit struct {
	Label  string `json:"label"`
	Origin Origin `json:"origin"`
}
