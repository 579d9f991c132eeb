package audit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/audit"
)

func failure(t *testing.T, dir string, o audit.VerifyOptions) string {
	t.Helper()
	_, err := audit.Verify(t.Context(), audit.Dir(dir), o)
	require.ErrorIs(t, err, audit.ErrCorrupt)
	return err.Error()
}

func TestVerifyFindsAChangeToAnyFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for _, n := range []int{256, 270, 4} {
			fill(t, audit.Dir(dir), "a", n)
		}
		o, checked := audit.VerifyOptions{Secret: secret}, 0
		for name, data := range files(t, dir) {
			if !strings.HasPrefix(name, "log/") && !strings.HasPrefix(name, "kept/") {
				continue
			}
			checked++
			for _, at := range []int{0, 1, len(data) / 2, len(data) - 1} {
				edit(t, dir, name, func([]byte) []byte { return slices.Concat(data[:at], []byte{data[at] ^ 1}, data[at+1:]) })
				failure(t, dir, o)
				edit(t, dir, name, func([]byte) []byte { return data[:at] })
				failure(t, dir, o)
			}
			edit(t, dir, name, func([]byte) []byte { return data })
		}
		assert.Equal(t, 14, checked)
		verify(t, audit.Dir(dir))
	})
}

func TestVerifyNamesTheEntry(t *testing.T) {
	original := t.TempDir()
	fill(t, audit.Dir(original), "a", 300)
	const bundle = "log/tile/entries/000"
	size := len(files(t, original)[bundle]) / 256 // all are equally long
	for want, change := range map[string]func([]byte) []byte{
		"entry 0 does not match": func(b []byte) []byte { return bytes.Replace(b, []byte("allow"), []byte("deny "), 1) },
		"entry 7 does not match": func(b []byte) []byte {
			return slices.Concat(b[:7*size], b[8*size:9*size], b[7*size:8*size], b[9*size:])
		},
		"does not hold exactly 256": func(b []byte) []byte { return slices.Delete(b, 7*size, 8*size) },
		"entries/000 does not hold": func(b []byte) []byte { return append(b, b[:size]...) },
	} {
		dir := clone(t, original)
		edit(t, dir, bundle, change)
		assert.Contains(t, failure(t, dir, audit.VerifyOptions{}), want)
	}
	for _, name := range []string{bundle, "log/tile/0/001.p/44", "log/checkpoint", "kept/000"} {
		dir := clone(t, original)
		require.NoError(t, os.Remove(filepath.Join(dir, name)))
		assert.Contains(t, failure(t, dir, audit.VerifyOptions{Secret: secret}), "is missing")
	}
}

func TestSavedCheckpoint(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	saved := []string{}
	for _, n := range []int{0, 10} {
		fill(t, audit.Dir(dir), "a", n)
		saved = append(saved, verify(t, audit.Dir(dir)).Checkpoint)
	}
	fork := clone(t, dir)
	fill(t, audit.Dir(dir), "a", 300)
	latest := verify(t, audit.Dir(dir)).Checkpoint
	for _, text := range append(saved, latest, "\ufeff\r\n"+strings.ReplaceAll(latest, "\n", "\r\n")+"\r\n") {
		_, err := audit.Verify(t.Context(), audit.Dir(dir), audit.VerifyOptions{Saved: []byte(text)})
		assert.NoError(t, err)
	}
	o := audit.VerifyOptions{Saved: []byte(latest)}
	assert.Contains(t, failure(t, fork, o), "cut off")
	fill(t, audit.Dir(fork), "b", 400)
	assert.Contains(t, failure(t, fork, o), "rewritten")
	fill(t, audit.Dir(other), "a", 400)
	assert.Contains(t, failure(t, other, o), "it is the log")

	for _, bad := range []audit.VerifyOptions{{Saved: []byte{}}, {Saved: []byte("a\nb\nc\n")}, {Key: "nonsense"}} {
		_, err := audit.Verify(t.Context(), audit.Dir(dir), bad)
		require.Error(t, err)
		assert.NotErrorIs(t, err, audit.ErrCorrupt, "bad input is no finding about the log")
	}
}

func TestAssessorNeedsOnlyTheTreeAndTheKey(t *testing.T) {
	dir, other, copied := t.TempDir(), t.TempDir(), t.TempDir()
	fill(t, audit.Dir(dir), "a", 300)
	fill(t, audit.Dir(other), "a", 1)
	require.NoError(t, os.CopyFS(filepath.Join(copied, "log"), os.DirFS(filepath.Join(dir, "log"))))
	var done []int64
	o := audit.VerifyOptions{Key: verify(t, audit.Dir(dir)).Key + "\r\n", Progress: func(n, total int64) { done = append(done, n, total) }}
	_, err := audit.Verify(t.Context(), audit.Dir(copied), o)
	require.NoError(t, err)
	assert.Equal(t, []int64{256, 300, 300, 300}, done)
	assert.Len(t, entries(t, audit.Dir(copied), audit.Query{}), 300)
	assert.Contains(t, failure(t, other, o), "no trusted key")
	_, err = audit.Verify(t.Context(), audit.Dir(copied), audit.VerifyOptions{})
	assert.ErrorContains(t, err, "give the log's verifier key")
}

func TestWritersDoNotBuildOnDamage(t *testing.T) {
	original := t.TempDir()
	fill(t, audit.Dir(original), "a", 300)
	for _, name := range []string{"log/checkpoint", "log.keys", "log/tile/entries/001.p/44", "log/tile/0/001.p/44", "log/tile/1/000.p/1"} {
		dir := clone(t, original)
		edit(t, dir, name, func(b []byte) []byte { b[len(b)-10] ^= 1; return b })
		_, err := audit.Open(t.Context(), audit.Dir(dir), audit.Options{Secret: secret})
		assert.ErrorIs(t, err, audit.ErrCorrupt, name)
		require.NoError(t, os.Remove(filepath.Join(dir, name)))
		_, err = audit.Open(t.Context(), audit.Dir(dir), audit.Options{Secret: secret})
		assert.ErrorIs(t, err, audit.ErrCorrupt, name)
	}
}
