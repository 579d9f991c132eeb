package audit_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/note"

	"github.com/stilegate/stilegate/audit"
)

// signedBy has l publish one more entry, and checks who signed the checkpoint.
func signedBy(t *testing.T, s audit.Storage, l *audit.Log, keys ...string) {
	t.Helper()
	decide(t, l, "a", nil)
	require.NoError(t, l.Flush(t.Context()))
	checkpoint := verify(t, s).Checkpoint
	assert.Equal(t, len(keys), strings.Count(checkpoint, "— "))
	for _, key := range keys {
		v, err := note.NewVerifier(key)
		require.NoError(t, err)
		_, err = note.Open([]byte(checkpoint), note.VerifierList(v))
		assert.NoError(t, err)
	}
	key, err := audit.Key(t.Context(), s)
	require.NoError(t, err)
	assert.Equal(t, keys[len(keys)-1], key)
}

func TestRotation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Memory()
		l, other := open(t, s, audit.Options{}), open(t, s, audit.Options{})
		first := verify(t, s).Key
		second, err := l.Rotate(t.Context(), nil, time.Hour)
		require.NoError(t, err)
		signedBy(t, s, other, first, second)
		time.Sleep(time.Hour)
		signedBy(t, s, other, second)
		third, err := other.Rotate(t.Context(), nil, 0)
		require.NoError(t, err)
		signedBy(t, s, l, third)

		for i, key := range []string{third, second, first} {
			r, err := audit.Verify(t.Context(), s, audit.VerifyOptions{Key: key})
			require.NoError(t, err)
			assert.Equal(t, third, r.Key)
			assert.Equal(t, i, r.Rotations)
		}
		assert.Len(t, entries(t, s, audit.Query{Kind: "log-key"}), 2)
	})
}

func TestAKeyOnAForkIsNotTrusted(t *testing.T) {
	dir := t.TempDir()
	fill(t, audit.Dir(dir), "a", 1)
	var keys []string
	for _, dir := range []string{clone(t, dir), dir} {
		l := open(t, audit.Dir(dir), audit.Options{})
		key, err := l.Rotate(t.Context(), nil, 0)
		require.NoError(t, err)
		keys = append(keys, key)
		require.NoError(t, l.Close())
	}
	assert.Contains(t, failure(t, dir, audit.VerifyOptions{Key: keys[0]}), "no trusted key")
}

func TestOwnSigner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := audit.Memory()
		_, signer, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		l, without := open(t, s, audit.Options{}), open(t, s, audit.Options{})
		first := verify(t, s).Key
		_, err = audit.Open(t.Context(), s, audit.Options{Secret: secret, Signer: signer})
		assert.ErrorContains(t, err, "rotate to it first")

		wrong, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		_, err = l.Rotate(t.Context(), wrong, time.Minute)
		assert.ErrorContains(t, err, "must be Ed25519")
		second, err := l.Rotate(t.Context(), signer, time.Minute)
		require.NoError(t, err)
		_, err = l.Rotate(t.Context(), signer, time.Minute)
		assert.ErrorContains(t, err, "already")
		signedBy(t, s, l, first, second)
		signedBy(t, s, without, first)

		time.Sleep(time.Minute)
		signedBy(t, s, open(t, s, audit.Options{Signer: signer}), second)
		_, err = audit.Open(t.Context(), s, audit.Options{Secret: secret})
		assert.ErrorContains(t, err, "that key's signer")

		fresh := audit.Memory()
		l = open(t, fresh, audit.Options{Signer: signer})
		signedBy(t, fresh, l, verify(t, fresh).Key)
	})
}
