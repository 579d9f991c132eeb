package audit

import (
	"encoding/binary"
	"encoding/json"
	"errors"
)

// MaxContent is the most bytes that the parts of one [Content] may hold together,
// and an entry before it is cut short. An append with more is refused, and the
// log goes on working.
const MaxContent = 64 << 20

var (
	errTooLarge  = errors.New("audit: the content to keep is over 64 MiB")
	errLongEntry = errors.New("audit: the entry is over 64 MiB")
)

// Content is what is kept beside an entry, encrypted. Each part is optional, and
// is kept byte for byte, even if it is not valid JSON.
type Content struct {
	Args    json.RawMessage `json:"args,omitempty"`
	Changed json.RawMessage `json:"changed,omitempty"` // the arguments after conditions
	Facts   json.RawMessage `json:"facts,omitempty"`
	Seen    json.RawMessage `json:"seen,omitempty"` // remembered values: read by a decision, or added by an outcome
	Calls   json.RawMessage `json:"calls,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"` // whatever else an entry keeps
	// Whole is set by the log: the uncut form of an entry that was too long.
	Whole json.RawMessage `json:"whole,omitempty"`
	// ArgsHash stands in for Args that are not to be kept: see [Log.Digest].
	ArgsHash Digest `json:"args_hash,omitzero"`
}

const contentParts = 7

// parts lists the parts in their stored order.
func (c *Content) parts() [contentParts]*json.RawMessage {
	return [...]*json.RawMessage{&c.Args, &c.Changed, &c.Facts, &c.Seen, &c.Calls, &c.Data, &c.Whole}
}

// size returns how many bytes there are to keep.
func (c *Content) size() (n int) {
	if c == nil {
		return 0
	}
	for _, part := range c.parts() {
		n += len(*part)
	}
	if c.ArgsHash != (Digest{}) {
		n += len(c.ArgsHash)
	}
	return n
}

// appendTo writes a byte with one bit for each part present, then those parts.
func (c *Content) appendTo(b []byte) []byte {
	at := len(b)
	b = append(b, 0)
	for i, part := range c.parts() {
		if len(*part) > 0 {
			b[at] |= 1 << i
			b = append(binary.AppendUvarint(b, uint64(len(*part))), *part...)
		}
	}
	if c.ArgsHash != (Digest{}) {
		b[at] |= 1 << contentParts
		b = append(b, c.ArgsHash[:]...)
	}
	return b
}

var errContent = errors.New("the kept content is malformed")

// parseContent undoes appendTo. The parts point into b.
func parseContent(b []byte) (*Content, error) {
	if len(b) == 0 {
		return nil, errContent
	}
	c, present, b := new(Content), b[0], b[1:]
	for i, part := range c.parts() {
		if present&(1<<i) == 0 {
			continue
		}
		n, w := binary.Uvarint(b)
		if w <= 0 || n > uint64(len(b)-w) {
			return nil, errContent
		}
		end := w + int(n)
		*part, b = b[w:end:end], b[end:]
	}
	if len(b) != int(present>>contentParts)*len(c.ArgsHash) {
		return nil, errContent
	}
	copy(c.ArgsHash[:], b)
	return c, nil
}
