package evidence

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/stilegate/stilegate/audit"
)

// kindSeal is the kind of entry that holds the hash of a safety case.
const kindSeal = "safety-case"

// A Bundle is a safety case with what is needed to check it offline.
type Bundle struct {
	Format string          `json:"format"`
	Case   json.RawMessage `json:"case"`
	// Seal proves that the log holds the case's hash.
	Seal Proof `json:"seal"`
	// Entries proves each entry that the case cites, in the order of the log.
	Entries []Proof `json:"entries"`
}

type seal struct {
	Hash string `json:"hash"`
}

// Seal puts the case's hash into the log that it was built from, and returns
// the case with its proofs.
func (c *Case) Seal(ctx context.Context, s audit.Storage, log *audit.Log) (*Bundle, error) {
	text, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	hash, err := hashOf(text)
	if err != nil {
		return nil, err
	}
	receipt, err := log.Event(&audit.Event{Kind: kindSeal, Body: seal{hash}}, nil)
	if err == nil {
		err = log.Flush(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("sealing the safety case: %w", err)
	}
	var proofs []Proof
	for _, index := range append(c.cited(), receipt.Index()) {
		proof, err := proveIndex(ctx, s, index)
		if err != nil {
			return nil, err
		}
		proofs = append(proofs, *proof)
	}
	last := len(proofs) - 1
	return &Bundle{bundleFormat, text, proofs[last], proofs[:last]}, nil
}

// hashOf does not depend on the spacing of JSON, its escapes or the order of its
// keys. It refuses a repeated key, of which readers take the first, the last or both.
func hashOf(text []byte) (string, error) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return "", fmt.Errorf("the case cannot be read: %w", err)
	}
	plain, err := json.Marshal(value)
	if tokens(plain) != tokens(text) {
		return "", forgery("it repeats a key")
	}
	sum := sha256.Sum256(plain)
	return hex.EncodeToString(sum[:]), err
}

func tokens(text []byte) (n int) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for _, err := decoder.Token(); err == nil; _, err = decoder.Token() {
		n++
	}
	return n
}

// cited returns the indexes of the entries that the case points at, in order.
func (c *Case) cited() (indexes []int64) {
	for _, r := range c.Rules {
		if r.Latest != nil {
			indexes = append(indexes, *r.Latest)
		}
	}
	for _, v := range c.Versions {
		for _, step := range v.Steps {
			indexes = append(indexes, step.Index)
		}
	}
	for _, b := range c.Obedience.Breaches {
		indexes = append(indexes, b.Index)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// A forgery is a proof or bundle that is not what the log vouched for.
type forgery string

func (f forgery) Error() string { return "it does not verify: " + string(f) }

func (forgery) Unwrap() error { return audit.ErrCorrupt }

// Check checks offline, with the log's verifier key alone, that the case is
// unchanged since its hash was logged, and that the log holds each entry that it
// cites. If not, the error is [audit.ErrCorrupt]. The counts are the word of
// whoever had the log's signing key: only the whole log can prove them.
func (b *Bundle) Check(key string) (*Case, error) {
	sealed, err := b.Seal.Check(key)
	if err != nil {
		return nil, fmt.Errorf("the seal: %w", err)
	}
	hash, err := hashOf(b.Case)
	if err != nil {
		return nil, err
	}
	var logged struct{ Body seal }
	if sealed.Kind != kindSeal || json.Unmarshal(sealed.Entry, &logged) != nil || logged.Body.Hash != hash {
		return nil, forgery("it was changed after it was sealed")
	}
	c := new(Case)
	if err := json.Unmarshal(b.Case, c); err != nil {
		return nil, err
	}
	var proven []int64
	for i := range b.Entries {
		e, err := b.Entries[i].Check(key)
		if err != nil {
			return nil, fmt.Errorf("proof %d: %w", i+1, err)
		}
		proven = append(proven, e.Index)
	}
	if !slices.Equal(proven, c.cited()) {
		return nil, forgery("its proofs are not those of the entries that it cites")
	}
	return c, nil
}
