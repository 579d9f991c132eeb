package main

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"golang.org/x/mod/sumdb/note"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/enforce"
)

var state = flag.String("state", "", "a state folder whose log Tessera is to check too")

// tesseraFsck returns Tessera's finding. Its check can hang once it has found a
// bad tile, so a timeout fails the test and is no finding.
func tesseraFsck(t *testing.T, dir, key string) error {
	verifier := must(note.NewVerifier(key))
	leaves := func(data []byte) (hashes [][]byte, err error) {
		var bundle api.EntryBundle
		err = bundle.UnmarshalText(data)
		for _, entry := range bundle.Entries {
			hashes = append(hashes, rfc6962.DefaultHasher.HashLeaf(entry))
		}
		return hashes, err
	}
	found := make(chan error, 1)
	go func() {
		// Each worker stops at its first bad tile, so there are more of them than bad tiles.
		found <- fsck.New(verifier.Name(), verifier, client.FileFetcher{Root: filepath.Join(dir, "log")}, leaves, fsck.Opts{N: 16}).Check(t.Context())
	}()
	select {
	case err := <-found:
		return err
	case <-time.After(30 * time.Second):
		require.FailNow(t, "Tessera's fsck did not return")
		return nil
	}
}

func TestTesseraChecksOurLog(t *testing.T) {
	w, dir := newWorkload(10), t.TempDir()
	gate := must(enforce.Open(t.Context(), enforce.Config{Policy: compile(w.source("")), Dir: dir, Buffered: true}))
	ctx, _ := start(t.Context(), gate, 0, "clerk")
	do := caller(gate, w.keepAllowed(), func(int, int) context.Context { return ctx })
	for i := range 500 {
		do(i)
	}
	require.NoError(t, gate.Close())
	key := must(audit.Key(t.Context(), audit.Dir(dir)))
	require.NoError(t, tesseraFsck(t, dir, key))

	for _, name := range []string{"tile/entries/001", "tile/0/002", "checkpoint"} {
		path := filepath.Join(dir, "log", name)
		data := must(os.ReadFile(path))
		data[50] ^= 1
		require.NoError(t, os.WriteFile(path, data, 0o600))
		require.Error(t, tesseraFsck(t, dir, key), name)
		data[50] ^= 1
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
	if *state != "" {
		require.NoError(t, tesseraFsck(t, *state, must(audit.Key(t.Context(), audit.Dir(*state)))))
	}
}
