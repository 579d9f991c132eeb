package audit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/audit/internal/vault"
)

func TestPruneLeavesNoCopyOnDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := audit.Dir(dir)
		fill(t, s, "stays", 255)
		l, other := open(t, s, audit.Options{}), open(t, audit.Dir(dir), audit.Options{})
		r := decide(t, other, "goes", &audit.Content{Args: args})
		require.NoError(t, other.Outcome(&audit.Outcome{Decision: r.ID}, &audit.Content{Seen: make([]byte, 50000)}))
		require.NoError(t, other.Flush(t.Context()))
		_, err := other.Event(&audit.Event{Kind: "note", Session: "goes"}, &audit.Content{Data: facts})
		require.NoError(t, err)
		var ciphertexts [][]byte
		require.NoError(t, s.Journal(t.Context(), 255, func(_ int64, batch []byte) error {
			return vault.Records(batch, func(_, sealed []byte) error {
				ciphertexts = append(ciphertexts, bytes.Clone(sealed[16:48]))
				return nil
			})
		}))
		require.Len(t, ciphertexts, 3)

		for _, want := range []int64{3, 0} {
			n, err := l.Prune(t.Context(), audit.PruneOptions{Session: "goes"})
			require.NoError(t, err)
			assert.Equal(t, want, n)
		}
		decide(t, other, "goes", &audit.Content{Args: args})
		require.NoError(t, other.Close())
		for name, data := range files(t, dir) {
			for _, ciphertext := range ciphertexts {
				assert.False(t, bytes.Contains(data, ciphertext), name)
			}
		}
		report := verify(t, s)
		assert.Equal(t, []int64{256, 3}, []int64{report.Kept, report.Pruned})
		assert.Len(t, entries(t, s, audit.Query{Kind: "prune"}), 2)
		assert.True(t, entries(t, s, audit.Query{Secret: secret, From: 256})[0].Pruned)
	})
}

func TestPruneByAge(t *testing.T) {
	s := audit.Memory()
	l := open(t, s, audit.Options{Buffered: true})
	for i := range 600 {
		d := decision(string(rune('a' + i%2)))
		d.Time = noon.Add(time.Duration(i) * time.Second)
		_, err := l.Decide(d, &audit.Content{Args: args})
		require.NoError(t, err)
	}
	_, err := l.Prune(t.Context(), audit.PruneOptions{})
	assert.ErrorContains(t, err, "say what to prune")
	for _, o := range []audit.PruneOptions{{Before: noon.Add(400 * time.Second), Session: "b"}, {Before: noon.Add(400 * time.Second)}} {
		n, err := l.Prune(t.Context(), o)
		require.NoError(t, err)
		assert.EqualValues(t, 200, n)
	}
	assert.EqualValues(t, 200, verify(t, s).Kept)
}

func TestLostContentDoesNotPassForPruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original := t.TempDir()
		l := open(t, audit.Dir(original), audit.Options{})
		for _, session := range []string{"goes", "stays", "stays"} {
			decide(t, l, session, &audit.Content{Args: args})
		}
		_, err := l.Prune(t.Context(), audit.PruneOptions{Session: "goes"})
		require.NoError(t, err)
		require.NoError(t, l.Close())
		for _, donor := range []int{0, 2} { // another entry's tombstone, then its content
			dir := clone(t, original)
			edit(t, dir, "kept/000", func(b []byte) []byte {
				var slots vault.Slots
				slots.Parse(b)
				slots[1] = slots[donor]
				return slots.Shelf(4)
			})
			assert.Contains(t, failure(t, dir, audit.VerifyOptions{Secret: secret}), "entry 1 is lost, not pruned")
			assert.True(t, entries(t, audit.Dir(dir), audit.Query{Secret: secret})[1].Lost)
		}
		require.NoError(t, os.RemoveAll(filepath.Join(original, "kept")))
		fill(t, audit.Dir(original), "later", 1)
		assert.EqualValues(t, args, entries(t, audit.Dir(original), audit.Query{Secret: secret, Session: "later"})[0].Content.Args)
	})
}
