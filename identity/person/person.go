// Package person lets people sign with the Ed25519 SSH keys that they already
// have, from a file or through ssh-agent.
//
// A signature is over an SSHSIG message (OpenSSH's PROTOCOL.sshsig) whose
// namespace is "stilegate-" and its purpose. It is thus of no use as a login,
// a git signature, or a signature for another purpose.
package person

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha512"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// A Key signs for one person. It prints as their key's fingerprint.
type Key struct {
	signer  ssh.Signer
	public  ssh.PublicKey // the person's, which for a deputy is not the signer's
	warrant *Warrant
}

// NewKey returns the key of an Ed25519 signer.
func NewKey(signer ssh.Signer) (*Key, error) {
	if kind := signer.PublicKey().Type(); kind != ssh.KeyAlgoED25519 {
		return nil, fmt.Errorf("the key is of type %s: make one with ssh-keygen -t ed25519", kind)
	}
	return &Key{signer: signer, public: signer.PublicKey()}, nil
}

// Public returns the person's public key, as a line of an SSH .pub file.
func (k *Key) Public() string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.public))) }

// String returns the fingerprint of the person's key.
func (k Key) String() string { return ssh.FingerprintSHA256(k.public) }

// GoString keeps the private key out of logs.
func (k Key) GoString() string { return k.String() }

// A Signature is a person's word on one statement.
type Signature struct {
	Key     string    `json:"key"` // the person's, as from [Key.Public]
	Time    time.Time `json:"time"`
	Blob    []byte    `json:"blob"`
	Warrant *Warrant  `json:"warrant,omitempty"` // if a deputy signed
}

// A Warrant lets a deputy, such as a console that the person has signed in to,
// sign for them for some purposes and for a while.
type Warrant struct {
	Key      string    `json:"key"` // the person's
	Deputy   []byte    `json:"deputy"`
	Purposes []string  `json:"purposes"`
	Until    time.Time `json:"until"`
	Blob     []byte    `json:"blob"`
}

const warrantPurpose = "warrant"

func (w *Warrant) message() []byte {
	return message(warrantPurpose, w.Until, fmt.Appendf(nil, "%x %q", w.Deputy, w.Purposes))
}

// message is what is signed: the time, a line break and the statement, as SSHSIG wraps a file.
func message(purpose string, at time.Time, statement []byte) []byte {
	sum := sha512.Sum512(append([]byte(at.UTC().Format(time.RFC3339Nano)+"\n"), statement...))
	return append([]byte("SSHSIG"), ssh.Marshal(struct {
		Namespace, Reserved, Algorithm string
		Hash                           []byte
	}{"stilegate-" + purpose, "", "sha512", sum[:]})...)
}

// Sign signs a statement for one purpose, such as "approval".
func (k *Key) Sign(purpose string, statement []byte) (*Signature, error) {
	s := &Signature{Key: k.Public(), Time: time.Now().UTC(), Warrant: k.warrant}
	signed, err := k.signer.Sign(rand.Reader, message(purpose, s.Time, statement))
	if err != nil {
		return nil, fmt.Errorf("signing with %s: %w", k, err)
	}
	s.Blob = signed.Blob
	if err := s.check(k.public, purpose, statement); err != nil {
		return nil, err
	}
	return s, nil
}

// By reports whether s is a signature on statement, for that purpose, by the
// person with this public key, which is a line of an SSH .pub file.
func (s *Signature) By(publicKey, purpose string, statement []byte) bool {
	return s != nil && SameKey(s.Key, publicKey) && s.check(parse(publicKey), purpose, statement) == nil
}

func (s *Signature) check(signer ssh.PublicKey, purpose string, statement []byte) (err error) {
	if w := s.Warrant; w != nil {
		if err := w.allows(signer, purpose, s.Time); err != nil {
			return err
		}
		if signer, err = ssh.NewPublicKey(ed25519.PublicKey(w.Deputy)); err != nil {
			return err
		}
	}
	return verify(signer, message(purpose, s.Time, statement), s.Blob)
}

func (w *Warrant) allows(person ssh.PublicKey, purpose string, at time.Time) error {
	if err := verify(person, w.message(), w.Blob); err != nil {
		return err
	}
	if at.After(w.Until) {
		return errors.New("the warrant has expired: sign in again")
	}
	if !slices.Contains(w.Purposes, purpose) {
		return fmt.Errorf("the warrant does not cover %q: use the key itself", purpose)
	}
	return nil
}

func verify(key ssh.PublicKey, message, blob []byte) error {
	return key.Verify(message, &ssh.Signature{Format: ssh.KeyAlgoED25519, Blob: blob})
}

// Appoint returns a warrant for the deputy whose Ed25519 key has this seed.
func (k *Key) Appoint(seed [32]byte, until time.Time, purposes ...string) (*Warrant, error) {
	if k.warrant != nil {
		return nil, errors.New("a deputy cannot appoint another")
	}
	deputy := ed25519.NewKeyFromSeed(seed[:]).Public().(ed25519.PublicKey)
	w := &Warrant{Key: k.Public(), Deputy: deputy, Purposes: purposes, Until: until.UTC()}
	signed, err := k.signer.Sign(rand.Reader, w.message())
	if err != nil {
		return nil, fmt.Errorf("signing with %s: %w", k, err)
	}
	w.Blob = signed.Blob
	return w, nil
}

// Deputy checks a warrant, and returns the key that signs under it.
func Deputy(seed [32]byte, w *Warrant) (*Key, error) {
	private, public := ed25519.NewKeyFromSeed(seed[:]), parse(w.Key)
	if public == nil || verify(public, w.message(), w.Blob) != nil || !bytes.Equal(private[ed25519.SeedSize:], w.Deputy) {
		return nil, errors.New("the warrant is not valid for this deputy")
	}
	signer, err := ssh.NewSignerFromKey(private)
	return &Key{signer: signer, public: public, warrant: w}, err
}

// SameKey reports whether two lines of SSH .pub files hold one key, whatever their comments.
func SameKey(a, b string) bool {
	x, y := parse(a), parse(b)
	return x != nil && y != nil && bytes.Equal(x.Marshal(), y.Marshal())
}

func parse(line string) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(line))
	return key
}
