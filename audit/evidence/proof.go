package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stilegate/stilegate/audit"
)

const (
	proofFormat  = "stilegate-proof/1"
	bundleFormat = "stilegate-safety-case/1"

	maxFile = 256 << 20 // a case takes about 3 kB for each rule that has decided
)

// A Proof shows that a log holds an entry. It is written and read as JSON.
type Proof struct {
	Format string `json:"format"`
	// Entry is the entry's text, byte for byte. It holds no arguments.
	Entry string `json:"entry"`
	// Inclusion is a C2SP tlog-proof, which ends with the signed checkpoint.
	Inclusion string `json:"inclusion"`
}

// A Proven is an entry whose proof has been checked.
type Proven struct {
	Index    int64           `json:"index"`
	Entry    json.RawMessage `json:"entry"`
	Kind     string          `json:"-"`
	ID       audit.ID        `json:"-"`
	Decision *audit.Decision `json:"-"` // if it is one
}

var errFound = errors.New("found")

// Prove returns the proof of the entry that name stands for: its index, or the
// id of a decision or event, which is searched for. progress may be nil.
func Prove(ctx context.Context, s audit.Storage, name string, progress func(done, total int64)) (*Proof, error) {
	var id audit.ID
	if name = strings.TrimSpace(name); id.UnmarshalText([]byte(name)) != nil {
		index, err := strconv.ParseInt(name, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("%.40q is neither an entry's index nor its id of 32 hex digits", name)
		}
		return proveIndex(ctx, s, index)
	}
	var found *audit.Entry
	err := each(ctx, s, audit.Query{Progress: progress}, func(e *audit.Entry) error {
		if found = e; e.ID == id && e.Outcome == nil {
			return errFound
		}
		return nil
	})
	switch {
	case !errors.Is(err, errFound):
		if err == nil {
			err = fmt.Errorf("the log has no entry with the id %s", id)
		}
		return nil, err
	case found.Pending:
		return nil, fmt.Errorf("entry %d is not yet under a checkpoint: a running gate signs one within a second, and any gate when it opens", found.Index)
	}
	return proveIndex(ctx, s, found.Index)
}

func proveIndex(ctx context.Context, s audit.Storage, index int64) (*Proof, error) {
	entry, inclusion, err := audit.Prove(ctx, s, index)
	if err != nil {
		return nil, err
	}
	return &Proof{proofFormat, string(entry), string(inclusion)}, nil
}

// Check checks the proof offline, with the verifier key that signed its
// checkpoint. If it does not hold, the error is [audit.ErrCorrupt].
func (p *Proof) Check(key string) (*Proven, error) {
	if p.Format != proofFormat {
		return nil, forgery("a proof's format is not " + proofFormat)
	}
	index, err := audit.CheckProof(strings.TrimSpace(key), []byte(p.Entry), []byte(p.Inclusion))
	if err != nil {
		return nil, err
	}
	var e struct {
		Kind string
		ID   audit.ID
	}
	proven := &Proven{Index: index, Entry: json.RawMessage(p.Entry)}
	if err = json.Unmarshal(proven.Entry, &e); e.Kind == audit.KindDecision {
		err = json.Unmarshal(proven.Entry, &proven.Decision)
	}
	proven.Kind, proven.ID = e.Kind, e.ID
	return proven, err
}

// Parse reads a file of up to 256 MiB that holds a proof or a bundle, and returns
// one of them, not yet checked. If the file has keys that a check would pass over,
// and a person might read, the error is [audit.ErrCorrupt].
func Parse(file []byte) (*Proof, *Bundle, error) {
	if len(file) > maxFile {
		return nil, nil, errors.New("it is over 256 MiB, the limit for a proof or safety case")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file)
	var either struct {
		Proof
		Case    json.RawMessage
		Seal    Proof
		Entries []Proof
	}
	if err == nil {
		err = json.Unmarshal(text, &either)
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("it is no proof or safety case in JSON: %w", err)
	case either.Format == proofFormat:
		if err := holdsOnly(text, &either.Proof); err != nil {
			return nil, nil, err
		}
		return &either.Proof, nil, nil
	case either.Format == bundleFormat:
		bundle := &Bundle{bundleFormat, either.Case, either.Seal, either.Entries}
		if err := holdsOnly(text, bundle); err != nil {
			return nil, nil, err
		}
		return nil, bundle, nil
	}
	return nil, nil, fmt.Errorf("its format is %.40q, and not %s or %s", either.Format, proofFormat, bundleFormat)
}

// holdsOnly checks that text says just what was read from it.
func holdsOnly(text []byte, read any) error {
	given, err := hashOf(text)
	if err != nil {
		return err
	}
	again, _ := json.Marshal(read) // it came from JSON
	if taken, _ := hashOf(again); taken != given {
		return forgery("a key was added, left out or spelled otherwise")
	}
	return nil
}
