// Package vault encrypts kept content, and lays it out in batches and on shelves.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
)

// A Secret is the key from which all others derive. It is a function, so that
// nothing prints it.
type Secret func() []byte

// NewSecret keeps a copy of key.
func NewSecret(key []byte) Secret {
	key = bytes.Clone(key)
	return func() []byte { return key }
}

// Derive returns 32 bytes for one purpose and one value.
func (s Secret) Derive(purpose, value string) []byte {
	mac := hmac.New(sha256.New, s())
	mac.Write([]byte("stilegate audit v1 " + purpose + "\x00" + value))
	return mac.Sum(nil)
}

// An id is a writer's random name and a count. Each writer has its own AES key,
// and the count is the nonce, so none repeats.
const (
	WriterSize = 10
	idSize     = 16
	saltSize   = 16
	tagSize    = 16
)

// The uses of a writer's key, each with nonces of its own.
const (
	forContent = iota
	forBatch
)

// A Vault seals and opens. It is not safe for concurrent use.
type Vault struct {
	secret Secret
	writer [WriterSize]byte // of the latest id
	aead   cipher.AEAD
	others map[[WriterSize]byte]cipher.AEAD
	nonce  [12]byte
	salts  []byte
	plain  []byte
}

// New returns a vault for the secret.
func New(secret Secret) *Vault {
	return &Vault{secret: secret, others: map[[WriterSize]byte]cipher.AEAD{}}
}

// use sets the key and the nonce for an id.
func (v *Vault) use(id []byte, purpose byte) {
	v.nonce[0] = purpose
	copy(v.nonce[1:], id[WriterSize:idSize])
	writer := [WriterSize]byte(id)
	if v.aead != nil && writer == v.writer {
		return
	}
	if v.writer, v.aead = writer, v.others[writer]; v.aead != nil {
		return
	}
	block, _ := aes.NewCipher(v.secret.Derive("writer", string(writer[:]))) // cannot fail with 32 bytes
	v.aead, _ = cipher.NewGCM(block)                                        // nor this with AES
	if len(v.others) >= 4096 {
		clear(v.others)
	}
	v.others[writer] = v.aead
}

// An entry with content ends in a field that holds the SHA-256 of a random salt
// and the content. The salt is encrypted with the content and erased with it, so
// that afterwards not even the secret can test a guess.
const (
	keptField = `,"kept":"`
	hashText  = 44
	keptEnd   = `"}`
	// Suffix is the most bytes that [Finish] adds to an entry.
	Suffix = len(keptField) + hashText + len(keptEnd)
)

// Binding returns the hash in an entry, in base64, or nil if it keeps no content.
func Binding(entry []byte) []byte {
	at := len(entry) - Suffix
	if at < 0 || string(entry[at:at+len(keptField)]) != keptField || string(entry[len(entry)-len(keptEnd):]) != keptEnd {
		return nil
	}
	return entry[at+len(keptField):][:hashText]
}

func bind(dst, salted []byte) {
	hash := sha256.Sum256(salted)
	base64.StdEncoding.Encode(dst, hash[:])
}

// Open returns the content of an entry, which is valid until the next Open.
func (v *Vault) Open(entry, sealed []byte) ([]byte, error) {
	if len(sealed) < idSize+saltSize+tagSize {
		return nil, errors.New("it is missing")
	}
	v.use(sealed, forContent)
	plain, err := v.aead.Open(v.plain[:0], v.nonce[:], sealed[idSize:], nil)
	if err != nil {
		return nil, errors.New("it was changed")
	}
	v.plain = plain
	var hash [hashText]byte
	if bind(hash[:], plain); !bytes.Equal(hash[:], Binding(entry)) {
		return nil, errors.New("it belongs to another entry")
	}
	return plain[saltSize:], nil
}

// Tombstone returns the proof that a holder of the secret erased an entry's content.
func (v *Vault) Tombstone(entry []byte) []byte {
	return v.secret.Derive("pruned", string(Binding(entry)))[:tagSize]
}
