package edition

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheGatesFilesInAnySpelling(t *testing.T) {
	own := Files{filepath.FromSlash("/none/Jos\u00e9/.stilegate"), filepath.FromSlash("/none/key")}
	for path, want := range map[string]bool{
		"/none/Jos\u00e9/.stilegate": true, "/none/Jose\u0301/.stilegate/secret": true, "/NONE/JOSE\u0301/.StileGate/new": true, "/none/\u212aey": true,
		"/none/Jose/.stilegate": false, "/none/Jos\u00e9/.stilegates": false, "/none/Jos\u00e9": false, "/key": false, "/": false, "": false,
	} {
		assert.Equal(t, want, own.Holds(filepath.FromSlash(path)), path)
	}
}

// A link stands for a second mount, which takes privileges to make.
func TestTheGatesFilesInASecondPlace(t *testing.T) {
	first, second := t.TempDir(), filepath.Join(t.TempDir(), "mount")
	require.NoError(t, os.MkdirAll(filepath.Join(first, "work", "state"), 0o700))
	require.NoError(t, os.MkdirAll(filepath.Join(first, "other", "work", "state"), 0o700))
	require.NoError(t, os.Symlink(first, second))
	own := Files{filepath.Join(first, "work", "state")}
	assert.True(t, own.Holds(filepath.Join(second, "work", "state", "secret")))
	assert.True(t, own.Below(filepath.Join(second, "work")))
	assert.False(t, own.Holds(filepath.Join(second, "other", "work", "state")))
	assert.False(t, own.Below(filepath.Join(second, "other", "work")))
}
