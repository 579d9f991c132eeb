package signing

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/vault"
)

var secret = vault.NewSecret([]byte("one"))

// fixedRing is the same in each of a fuzzer's processes.
func fixedRing(t testing.TB) *Ring {
	ring := &Ring{Version: version, Origin: "stilegate/v1/test"}
	verifier, err := ring.verifier(derive(secret, "salt"))
	require.NoError(t, err)
	ring.Add(Key{Verifier: verifier, Salt: "salt"}, time.Time{})
	return ring
}

func FuzzHead(f *testing.F) {
	for _, size := range []int64{0, maxSize, maxSize + 1} {
		f.Add([]byte(Head{"log", tlog.Tree{N: size}}.String()))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if head, err := ParseHead(text); err == nil {
			require.True(t, bytes.HasPrefix(text, []byte(head.String())), "a head has one spelling")
			require.True(t, 0 <= head.N && head.N <= maxSize)
		}
	})
}

// Only what was signed opens, and only as what it was signed for.
func FuzzNotes(f *testing.F) {
	ring := fixedRing(f)
	trusted, want := ring.Accepted(time.Now()), Head{ring.Origin, tlog.Tree{N: 7}}
	signers, err := ring.Signers(secret, nil, time.Now())
	require.NoError(f, err)
	checkpoint, err := signers.Checkpoint(want)
	require.NoError(f, err)
	endorsed, err := signers.Endorse("next", want)
	require.NoError(f, err)
	f.Add(string(checkpoint))
	f.Add(string(endorsed))
	f.Fuzz(func(t *testing.T, text string) {
		head, _, err := trusted.Open([]byte(text))
		if err == nil || text == string(checkpoint) {
			require.Equal(t, want, head)
			require.True(t, strings.HasPrefix(text, want.String()))
		}
		next, head, ok := trusted.Endorsed([]byte(text))
		if ok || text == string(endorsed) {
			require.Equal(t, want, head)
			require.Equal(t, "next", next)
		}
	})
}

func FuzzRing(f *testing.F) {
	want := fixedRing(f)
	stored, err := want.Marshal(secret)
	require.NoError(f, err)
	f.Add(stored)
	f.Fuzz(func(t *testing.T, data []byte) {
		ring, err := ParseRing(data)
		if err == nil && ring.MadeWith(secret) && ring.Authentic(secret) || bytes.Equal(data, stored) {
			require.Equal(t, want, ring)
		}
	})
}
