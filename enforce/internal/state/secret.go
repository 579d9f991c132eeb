package state

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	secretFile = "secret"
	secretSize = 32
)

// A Secret is what all of a gate's default keys derive from.
type Secret []byte

// Key derives the key for one purpose. The purposes are part of the stored format.
func (s Secret) Key(purpose string) [32]byte {
	key, err := hkdf.Key(sha256.New, s, nil, "stilegate v1 "+purpose, 32)
	if err != nil {
		panic(err) // only for a key longer than HKDF can give
	}
	return [32]byte(key)
}

// LogKey returns the secret of package audit.
func (s Secret) LogKey() []byte {
	key := s.Key("log")
	return key[:]
}

func newSecret() Secret {
	s := make(Secret, secretSize)
	_, _ = rand.Read(s) // never fails
	return s
}

// ReadSecret returns the configured secret, or else the state folder's.
func (c *Location) ReadSecret() (Secret, error) {
	if c.Secret == nil {
		return readSecret(c.Dir)
	}
	if len(c.Secret) < secretSize {
		return nil, fmt.Errorf("the secret has %d bytes, and needs at least %d", len(c.Secret), secretSize)
	}
	return c.Secret, nil
}

func readSecret(dir string) (Secret, error) {
	path := filepath.Join(dir, secretFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(s) < secretSize {
		return nil, fmt.Errorf("%s is damaged: it should hold at least %d bytes in hex", path, secretSize)
	}
	return s, nil
}

// makeSecret gives a new state folder its secret. When several processes race,
// the first link wins, and the file is never seen half written.
func makeSecret(dir string) (Secret, error) {
	if _, err := os.Stat(filepath.Join(dir, storeFile)); err == nil {
		s, err := readSecret(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s has state but no secret: give the secret that it was made with, as Config.Secret or STILEGATE_SECRET", dir)
		}
		return s, err
	}
	draft, err := os.CreateTemp(dir, secretFile+"-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft.Name())
	_, err = fmt.Fprintf(draft, "%x\n", []byte(newSecret()))
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return nil, err
	}
	// The store syncs the folder when it makes its file, and so this link too.
	if err := os.Link(draft.Name(), filepath.Join(dir, secretFile)); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return readSecret(dir)
}
