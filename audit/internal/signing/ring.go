package signing

import (
	"crypto"
	stded25519 "crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cloudflare/circl/sign/ed25519"
	"golang.org/x/mod/sumdb/note"

	"github.com/stilegate/stilegate/audit/internal/vault"
)

const version = 1

// A Ring lists the public side of every key that a log has had, oldest first.
type Ring struct {
	Version int    `json:"version"`
	Origin  string `json:"origin"`
	Keys    []Key  `json:"keys"`
	// Check tells the log's secret from any other, and MAC shows that only its
	// holders have changed the ring.
	Check []byte `json:"check"`
	MAC   []byte `json:"mac"`
}

// A Key is one signing key.
type Key struct {
	Verifier string    `json:"verifier"`
	Salt     string    `json:"salt,omitempty"` // derives it from the secret; empty for a user's signer
	Until    time.Time `json:"until,omitzero"` // when it stops signing
}

func (k Key) live(now time.Time) bool { return k.Until.IsZero() || now.Before(k.Until) }

// NewRing returns the ring of a new log, with no key yet.
func NewRing() *Ring {
	return &Ring{Version: version, Origin: "stilegate/v1/" + strings.ToLower(rand.Text()[:16])}
}

// ParseRing reads a ring. Only [Ring.Authentic] says that it can be believed.
func ParseRing(data []byte) (*Ring, error) {
	r := new(Ring)
	switch err := json.Unmarshal(data, r); {
	case err != nil:
		return nil, err
	case r.Version != version:
		return nil, fmt.Errorf("it has format version %d, and this program reads version %d", r.Version, version)
	case len(r.Keys) == 0:
		return nil, errors.New("it lists no key")
	}
	return r, nil
}

// Marshal returns the ring's stored form.
func (r *Ring) Marshal(secret vault.Secret) ([]byte, error) {
	r.Check = secret.Derive("check", r.Origin)
	r.MAC = r.mac(secret)
	data, err := json.MarshalIndent(r, "", "  ")
	return append(data, '\n'), err
}

func (r *Ring) mac(secret vault.Secret) []byte {
	text := fmt.Appendf(nil, "%d %q", r.Version, r.Origin)
	for _, k := range r.Keys {
		text = fmt.Appendf(text, " %q %q %d", k.Verifier, k.Salt, k.Until.UnixMicro())
	}
	return secret.Derive("ring", string(text))
}

// MadeWith reports whether the log has this secret.
func (r *Ring) MadeWith(secret vault.Secret) bool {
	return hmac.Equal(r.Check, secret.Derive("check", r.Origin))
}

// Authentic reports whether a holder of the secret wrote the ring.
func (r *Ring) Authentic(secret vault.Secret) bool { return hmac.Equal(r.MAC, r.mac(secret)) }

// NewKey returns the key of a user's signer, or with nil a fresh derived one.
func (r *Ring) NewKey(secret vault.Secret, signer crypto.Signer) (k Key, err error) {
	if signer == nil {
		k.Salt = rand.Text()
		signer = derive(secret, k.Salt)
	}
	k.Verifier, err = r.verifier(signer)
	return k, err
}

func derive(secret vault.Secret, salt string) crypto.Signer {
	return ed25519.NewKeyFromSeed(secret.Derive("signing", salt))
}

func (r *Ring) verifier(signer crypto.Signer) (string, error) {
	switch public := signer.Public().(type) {
	case ed25519.PublicKey:
		return note.NewEd25519VerifierKey(r.Origin, stded25519.PublicKey(public))
	case stded25519.PublicKey:
		return note.NewEd25519VerifierKey(r.Origin, public)
	default:
		return "", fmt.Errorf("the signer's key is a %T, and must be Ed25519", public)
	}
}

// Has reports whether the log has or had the key.
func (r *Ring) Has(key Key) bool {
	return slices.ContainsFunc(r.Keys, func(k Key) bool { return k.Verifier == key.Verifier })
}

// Add makes k the newest key. The others stop signing by the given time.
func (r *Ring) Add(k Key, until time.Time) {
	for i := range r.Keys {
		if r.Keys[i].live(until) {
			r.Keys[i].Until = until
		}
	}
	r.Keys = append(r.Keys, k)
}

// Accepted lists the keys whose checkpoint a writer may build on. A retired key
// may have leaked, and counts only if a user's signer followed it: processes
// without that signer sign with the old key alone until the overlap ends.
func (r *Ring) Accepted(now time.Time) (keys Trusted) {
	for i, k := range r.Keys {
		if k.live(now) || i == len(r.Keys)-2 && r.Keys[i+1].Salt == "" {
			keys = append(keys, k.Verifier)
		}
	}
	return keys
}

// Signers are the keys that a process signs with.
type Signers []note.Signer

// Signers returns each live key that derives from the secret or is among held.
func (r *Ring) Signers(secret vault.Secret, held []crypto.Signer, now time.Time) (signers Signers, err error) {
	for _, k := range r.Keys {
		if !k.live(now) {
			continue
		}
		candidates := held
		if k.Salt != "" {
			candidates = []crypto.Signer{derive(secret, k.Salt)}
		}
		for _, signer := range candidates {
			if key, _ := r.verifier(signer); key == k.Verifier {
				v, err := note.NewVerifier(key)
				if err != nil {
					return nil, err
				}
				signers = append(signers, noteSigner{v, signer})
				break
			}
		}
	}
	if len(signers) == 0 {
		return nil, fmt.Errorf("the log is signed by %s: open it with that key's signer", r.Keys[len(r.Keys)-1].Verifier)
	}
	return signers, nil
}

// Checkpoint signs a head.
func (s Signers) Checkpoint(h Head) ([]byte, error) {
	return note.Sign(&note.Note{Text: h.String()}, s...)
}

// Endorse signs that the key next may go on from a head.
func (s Signers) Endorse(next string, h Head) ([]byte, error) {
	return note.Sign(&note.Note{Text: endorsement + next + "\n" + h.String()}, s...)
}

type noteSigner struct {
	note.Verifier
	key crypto.Signer
}

// Sign checks its own work, since one bad checkpoint would stop every writer.
func (s noteSigner) Sign(msg []byte) ([]byte, error) {
	sig, err := s.key.Sign(rand.Reader, msg, crypto.Hash(0))
	if err == nil && !s.Verify(msg, sig) {
		err = errors.New("the signer's signature does not match its public key")
	}
	return sig, err
}
