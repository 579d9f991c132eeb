package taint

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha512"
	"encoding/binary"
	"math/bits"
)

const (
	printBits = 56 // with 64 MB indexed, two lookups in 10^10 match by chance

	minSecret = 6
	maxSecret = runLen - 1
	anchorLen = 8 // a scan looks for a secret's first bytes, and then checks the whole
	sizeBits  = 5 // the low bits of an anchor's print hold the secret's length

	// weakGram marks the print of a gram that is boilerplate. It counts only where
	// a gram near it, or a whole window, matches too.
	weakGram = 1

	foldCase = 0x2020202020202020
)

// A Key makes fingerprints. It is safe for concurrent use.
//
// Fingerprints in memory come from a fast keyed hash that is not cryptographic.
// They leave memory only through [Index.MarshalBinary], which encrypts them.
type Key struct {
	seed [4]uint64
	aead cipher.AEAD
}

// NewKey derives a key from a random secret.
func NewKey(secret [32]byte) *Key {
	sum := sha512.Sum512(append([]byte("stilegate taint 1\x00"), secret[:]...))
	k := new(Key)
	for i := range k.seed {
		k.seed[i] = le64(sum[8*i:]) | 1
	}
	block, err := aes.NewCipher(sum[32:])
	if err == nil {
		k.aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	if err != nil {
		panic(err) // AES accepts every 32-byte key
	}
	return k
}

// String keeps the key out of logs.
func (Key) String() string { return "taint.Key" }

// GoString keeps the key out of logs.
func (k Key) GoString() string { return k.String() }

// gramPrint fingerprints the first gramLen bytes of b.
func (k *Key) gramPrint(b []byte) uint64 {
	_ = b[gramLen-1]
	h := mix(le64(b)^k.seed[1], le64(b[8:])^k.seed[2])
	return mix(h^k.seed[3], le64(b[gramLen-8:])^k.seed[0]) >> (64 - printBits) &^ weakGram
}

// windowPrint fingerprints the first runLen bytes of b.
func (k *Key) windowPrint(b []byte) uint64 {
	return mix(k.gramPrint(b)^k.seed[1], k.gramPrint(b[runLen-gramLen:])^k.seed[2]) >> (64 - printBits)
}

// secretPrint fingerprints a whole secret, whatever its letter case.
func (k *Key) secretPrint(secret []byte) uint64 {
	var b [maxSecret + 1]byte
	copy(b[:], secret)
	h := uint64(len(secret))
	for i := 0; i < len(secret); i += 8 {
		h = mix(h^k.seed[2], (le64(b[i:])|foldCase)^k.seed[3])
	}
	return mix(h, k.seed[1]) >> (64 - printBits)
}

// tinyPrint is secretPrint for a secret that is the first size bytes of word.
func (k *Key) tinyPrint(word uint64, size uint) uint64 {
	return mix(mix(uint64(size)^k.seed[2], (word&(1<<(8*size&63)-1)|foldCase)^k.seed[3]), k.seed[1]) >> (64 - printBits)
}

// anchorPrint fingerprints the first anchorLen bytes of a secret, and leaves
// room for its length.
func (k *Key) anchorPrint(first uint64) uint64 {
	return mix((first|foldCase)^k.seed[1], k.seed[3]) >> (64 - printBits + sizeBits) << sizeBits
}

func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a, b)
	return hi ^ lo
}

func le64(b []byte) uint64 { return binary.LittleEndian.Uint64(b) }
