package identity

import (
	"crypto"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/cloudflare/circl/sign/ed25519"
)

// A purpose goes before all that is signed or hashed, so that nothing made for
// one purpose passes for another.
type purpose string

const (
	forGrant   purpose = "stilegate grant v1\x00"
	forHandoff purpose = "stilegate handoff v1\x00"
	forResult  purpose = "stilegate result v1\x00"
	forProof   purpose = "stilegate proof v1\x00"
	forMessage purpose = "stilegate message v1\x00"
	forChain   purpose = "stilegate chain v1\x00"

	forAuthorityKey purpose = "stilegate authority key v1\x00"
	forAgentKey     purpose = "stilegate agent key v1\x00"
	forBaggage      purpose = "stilegate baggage v1\x00"
	forClosing      purpose = "stilegate closing v1\x00"
	forRecord       purpose = "stilegate record v1\x00"
)

type digest = [sha256.Size]byte

func (p purpose) text(at digest, body []byte) []byte { return slices.Concat([]byte(p), at[:], body) }

// hash returns the hash of body in the place that at stands for.
func (p purpose) hash(at digest, body []byte) (sum digest) {
	h := sha256.New()
	h.Write([]byte(p))
	h.Write(at[:])
	h.Write(body)
	return digest(h.Sum(sum[:0]))
}

// sign returns body followed by its signature.
func (p purpose) sign(signer crypto.Signer, at digest, body []byte) ([]byte, error) {
	sig, err := signer.Sign(rand.Reader, p.text(at, body), crypto.Hash(0))
	if err == nil && len(sig) != ed25519.SignatureSize {
		err = errors.New("the signature is not Ed25519")
	}
	if err != nil {
		return nil, fmt.Errorf("identity: signing: %w", err)
	}
	return slices.Concat(body, sig), nil
}

// open returns the body of what sign returned, if key signed it.
func (p purpose) open(key PublicKey, at digest, signed []byte) (body []byte, ok bool) {
	n := len(signed) - ed25519.SignatureSize
	if n < 0 || !ed25519.Verify(key[:], p.text(at, signed[:n]), signed[n:]) {
		return nil, false
	}
	return signed[:n], true
}

// A mac is a keyed hash. As a function it keeps its key from being printed.
type mac func(p purpose, data []byte) digest

func newMAC(secret [32]byte) mac {
	return func(p purpose, data []byte) digest {
		h := hmac.New(sha256.New, secret[:])
		h.Write([]byte(p))
		h.Write(data)
		return digest(h.Sum(nil))
	}
}

// messageHash is salted, so that equal messages do not look equal.
func messageHash(linkID string, message []byte) digest {
	return forMessage.hash(sha256.Sum256([]byte(linkID)), message)
}
