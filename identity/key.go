package identity

import (
	"crypto"
	stded "crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cloudflare/circl/sign/ed25519"
)

// A PublicKey is an Ed25519 public key. As text it is "ed25519:" and base64url.
type PublicKey [ed25519.PublicKeySize]byte

const keyPrefix = "ed25519:"

var base64url = base64.RawURLEncoding.Strict()

func (k PublicKey) String() string { return keyPrefix + base64url.EncodeToString(k[:]) }

// MarshalText returns the key as text.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads a key as MarshalText writes it.
func (k *PublicKey) UnmarshalText(text []byte) error {
	rest, ok := strings.CutPrefix(trim(string(text)), keyPrefix)
	raw, err := base64url.DecodeString(rest)
	if !ok || err != nil || len(raw) != len(k) {
		return fmt.Errorf("identity: a public key is %q and 43 more characters", keyPrefix)
	}
	*k = PublicKey(raw)
	return nil
}

// publicKeyOf returns a signer's public key, which must be Ed25519.
func publicKeyOf(signer crypto.Signer) (PublicKey, error) {
	var raw []byte
	switch key := signer.Public().(type) {
	case stded.PublicKey:
		raw = key
	case ed25519.PublicKey:
		raw = key
	}
	if len(raw) != len(PublicKey{}) {
		return PublicKey{}, fmt.Errorf("identity: need an Ed25519 key, not %T", signer.Public())
	}
	return PublicKey(raw), nil
}

// A PrivateKey is a [crypto.Signer] that prints as its public key.
type PrivateKey struct {
	public PublicKey
	secret func() ed25519.PrivateKey // a function, which no printer looks into
	path   string
}

// GenerateKey returns a new random key.
func GenerateKey() *PrivateKey {
	var seed [ed25519.SeedSize]byte
	_, _ = rand.Read(seed[:]) // never fails
	return keyFromSeed(seed[:])
}

func keyFromSeed(seed []byte) *PrivateKey {
	key := ed25519.NewKeyFromSeed(seed)
	return &PrivateKey{public: PublicKey(key[ed25519.SeedSize:]), secret: func() ed25519.PrivateKey { return key }}
}

// PublicKey returns the key's public half.
func (k *PrivateKey) PublicKey() PublicKey { return k.public }

// Public implements [crypto.Signer].
func (k *PrivateKey) Public() crypto.PublicKey {
	public := k.public
	return stded.PublicKey(public[:])
}

// Sign implements [crypto.Signer].
func (k *PrivateKey) Sign(random io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	return k.secret().Sign(random, message, opts)
}

func (k *PrivateKey) String() string { return k.public.String() }

// Save writes the key to a new file that only its owner can read, as PKCS #8 PEM.
func (k *PrivateKey) Save(path string) error {
	der, err := x509.MarshalPKCS8PrivateKey(stded.PrivateKey(k.secret()))
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(f, &pem.Block{Type: "PRIVATE KEY", Bytes: der}), f.Sync(), f.Close())
}

// LoadKey reads a file that [PrivateKey.Save] or `openssl genpkey -algorithm
// ed25519` wrote. Except on Windows, it refuses a file that others can read.
func LoadKey(path string) (*PrivateKey, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(f, 64<<10))
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode([]byte(trim(string(text))))
	if block == nil || block.Type != "PRIVATE KEY" {
		return nil, fmt.Errorf("%s is no unencrypted private key in PKCS #8 PEM form", path)
	}
	if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
		return nil, fmt.Errorf("others can use the private key %s: chmod 600 it", path)
	}
	parsed, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, ok := parsed.(stded.PrivateKey)
	if !ok {
		return nil, errors.Join(fmt.Errorf("%s holds no Ed25519 key", path), err)
	}
	loaded := keyFromSeed(key.Seed())
	loaded.path, err = filepath.Abs(path)
	return loaded, err
}

// Path returns the absolute path that [LoadKey] read the key from, or "".
func (k *PrivateKey) Path() string { return k.path }

// trim removes what a file or a paste puts around a key or a token.
func trim(text string) string { return strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")) }
