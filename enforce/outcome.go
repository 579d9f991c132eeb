package enforce

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce/internal/canon"
)

var errEnded = errors.New("the call has already ended")

// NoEffect marks a tool's error as one that changed nothing, so that the call
// costs nothing and is not counted. Any other error keeps its cost.
func NoEffect(err error) error {
	if err == nil {
		return nil
	}
	return noEffect{err}
}

type noEffect struct{ error }

func (e noEffect) Unwrap() error { return e.error }

// An outcome is how a call ended, as an adapter hands it to the pipeline.
type outcome struct {
	result []byte
	err    error

	at        time.Time // instead of the clock
	size      int64     // of the whole result, where result is only a part of it
	unknown   bool      // the gate was not shown the result
	nothing   bool      // nobody answered, so there is nothing to label
	answered  bool      // result is the tool's own word, even with an error
	declined  bool      // and that word is one of failure
	rest      []byte    // JSON that came with the result, and gets its labels
	abandoned bool
	labels    []string // besides those of the policy's sources
}

// outcomeOf takes a result in any of the forms that [Call.End] does.
func outcomeOf(result any, err error) outcome {
	p, ok := result.(Parts)
	if !ok {
		return outcome{result: resultBytes(result), err: err}
	}
	o := outcome{err: err, declined: p.Failed}
	o.result, o.rest = canon.JoinParts(p.Structured, p.Texts, p.Rest)
	o.answered = len(o.result) > 0
	return o
}

func resultBytes(result any) []byte {
	switch v := result.(type) {
	case string:
		return []byte(v)
	case []byte:
		return v
	case json.RawMessage:
		return v
	}
	text, err := canon.Marshal(result)
	if err != nil {
		return fmt.Appendf(nil, "%+v", result) // its strings must still be fingerprinted
	}
	return text
}

func (o *outcome) failed() bool { return o.err != nil || o.declined }

func (o *outcome) status() audit.Status {
	switch _, marked := errors.AsType[noEffect](o.err); {
	case o.abandoned:
		return audit.Abandoned
	case marked:
		return audit.NoEffect
	case o.failed():
		return audit.Failed
	}
	return audit.OK
}

// fingerprint tells the loop guard whether two results are the same.
func (o *outcome) fingerprint() uint64 {
	if o.unknown {
		return rand.Uint64()
	}
	sum := xxhash.Sum64(o.result)
	if o.rest != nil {
		sum += xxhash.Sum64(o.rest)
	}
	if o.err != nil {
		sum ^= xxhash.Sum64(binary.BigEndian.AppendUint64([]byte(o.err.Error()), sum))
	}
	return sum
}

// content returns all that the agent is to see. parsed is the result, if that was parsed already.
func (o *outcome) content(parsed any) any {
	if parsed == nil {
		parsed = canon.Glance(o.result)
	}
	if o.rest != nil {
		parsed = []any{parsed, canon.Glance(o.rest)}
	}
	if o.err != nil {
		parsed = []any{parsed, o.err.Error()}
	}
	return parsed
}
