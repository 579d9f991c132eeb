package audit_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"math/bits"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

// leaves is a second Merkle tree, straight from the definitions of RFC 6962.
type leaves [][]byte

func (l leaves) split() int { return 1 << (bits.Len(uint(len(l)-1)) - 1) }

func (l leaves) hash() []byte {
	data := append([]byte{0}, l[0]...)
	if len(l) > 1 {
		data = slices.Concat([]byte{1}, l[:l.split()].hash(), l[l.split():].hash())
	}
	sum := sha256.Sum256(data)
	return sum[:]
}

func (l leaves) line() string { return base64.StdEncoding.EncodeToString(l.hash()) + "\n" }

func (l leaves) path(m int) string {
	if len(l) == 1 {
		return ""
	}
	k := l.split()
	if m < k {
		return l[:k].path(m) + l[k:].line()
	}
	return l[k:].path(m-k) + l[:k].line()
}

func (l leaves) subproof(m int, whole bool) string {
	switch {
	case m == len(l) && whole:
		return ""
	case m == len(l):
		return l.line()
	case m <= l.split():
		return l[:l.split()].subproof(m, whole) + l[l.split():].line()
	}
	return l[l.split():].subproof(m-l.split(), false) + l[:l.split()].line()
}

func TestProofsAgreeWithRFC6962(t *testing.T) {
	s, saved := audit.Memory(), map[int]string{}
	for _, n := range []int{1, 1, 1, 1, 1, 1, 1, 1, 247, 1, 1, 255, 300} {
		fill(t, s, "a", n)
		r := verify(t, s)
		var tree leaves
		for _, e := range entries(t, s, audit.Query{Unmasked: true}) {
			tree = append(tree, e.Raw)
		}
		require.Equal(t, tree.line(), r.Root+"\n")
		saved[len(tree)] = r.Checkpoint
		for size, old := range saved {
			entry, proof, err := audit.Prove(t.Context(), s, int64(size-1))
			require.NoError(t, err)
			assert.Equal(t, tree.path(size-1)+"\n"+r.Checkpoint, strings.SplitN(string(proof), "\n", 3)[2])
			index, err := audit.CheckProof(r.Key, entry, proof)
			require.NoError(t, err)
			assert.EqualValues(t, size-1, index)
			_, err = audit.CheckProof(r.Key, append(entry, ' '), proof)
			assert.ErrorIs(t, err, audit.ErrCorrupt)

			proof, err = audit.ProveConsistency(t.Context(), s, []byte(old))
			require.NoError(t, err)
			assert.Equal(t, tree.subproof(size, true)+"\n"+r.Checkpoint, strings.SplitN(string(proof), "\n", 2)[1])
			_, err = audit.CheckConsistency(r.Key, []byte(old), proof)
			assert.NoError(t, err)
			forged := strings.Replace(old, tree[:size].line(), leaves{nil}.line(), 1)
			_, err = audit.CheckConsistency(r.Key, []byte(forged), proof)
			assert.ErrorIs(t, err, audit.ErrCorrupt)
		}
		_, _, err := audit.Prove(t.Context(), s, r.Size)
		assert.ErrorContains(t, err, "none has index")
	}
}

func FuzzCheckProof(f *testing.F) {
	s := audit.Memory()
	fill(f, s, "a", 5)
	key := verify(f, s).Key
	entry, proof, err := audit.Prove(f.Context(), s, 2)
	require.NoError(f, err)
	f.Add(proof)
	f.Add(bytes.Replace(proof, []byte("index 2"), []byte("index -1"), 1))
	f.Fuzz(func(t *testing.T, proof []byte) {
		if index, err := audit.CheckProof(key, entry, proof); err == nil {
			assert.EqualValues(t, 2, index)
		}
	})
}
