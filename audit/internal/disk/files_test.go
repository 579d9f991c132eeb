package disk

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFailedPutStopsTheCommit(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "tile", "in the way"), 0o700))
	assert.Error(t, Update(dir, func(f *Files) error {
		_ = f.Put("tile", []byte("data"))
		return f.Commit("checkpoint", []byte("data"))
	}))
	assert.NoFileExists(t, filepath.Join(dir, "checkpoint"))

	require.FileExists(t, filepath.Join(dir, tempName))
	require.NoError(t, Update(dir, func(*Files) error { return nil }))
	assert.NoFileExists(t, filepath.Join(dir, tempName), "it may hold content")
}
