//go:build unix

package files

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layout makes work/out/f and work/private/f, each holding its folder's name.
func layout(t *testing.T) (root string) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, dir := range []string{"out", "private"} {
		require.NoError(t, os.MkdirAll(top+"/work/"+dir, 0o755))
		require.NoError(t, os.WriteFile(top+"/work/"+dir+"/f", []byte(dir), 0o644))
	}
	return top + "/work"
}

func read(tree Tree, path string) (string, error) {
	f, err := tree.Open(path, "f", func(string) bool { return true })
	if err != nil {
		return "", err
	}
	defer f.Close()
	content, err := f.Load()
	return string(content), err
}

func untouched(t *testing.T, root string) {
	content, err := read(NewTree(root), root+"/private/f")
	require.NoError(t, err)
	assert.Equal(t, "private", content)
	names, err := read(NewTree("/nowhere"), root+"/private")
	require.NoError(t, err)
	assert.Equal(t, "f\n", names)
}

func TestALinkAfterTheCheckIsAnError(t *testing.T) {
	for name, target := range map[string]string{"out/f": "../private/f", "out": "private"} {
		root := layout(t)
		tree := NewTree(root)
		require.NoError(t, os.RemoveAll(root+"/"+name))
		require.NoError(t, os.Symlink(target, root+"/"+name))
		_, err := read(tree, root+"/out/f")
		require.ErrorIs(t, err, errChanged)
		require.ErrorIs(t, tree.Write(root+"/out/f", nil, 0o644), errChanged)
		require.ErrorIs(t, tree.MkdirAll(root+"/out/f/a"), errChanged)
		_ = tree.Remove(root + "/out/f") // may remove the link itself
		untouched(t, root)
	}
}

func TestTheRootItselfCanBeReplaced(t *testing.T) {
	root := layout(t)
	tree := NewTree(root + "/out")
	require.NoError(t, os.Rename(root+"/out", root+"/old"))
	require.NoError(t, os.Symlink("private", root+"/out"))
	_, err := read(tree, root+"/out/f")
	require.ErrorIs(t, err, errChanged)
}

func TestARaceGainsNothing(t *testing.T) {
	for name, target := range map[string]string{"out/f": "../private/f", "out": "private"} {
		root := layout(t)
		tree, path := NewTree(root), root+"/"+name
		var stop atomic.Bool
		var swapper sync.WaitGroup
		swapper.Go(func() {
			for !stop.Load() { // a step fails when a write got there first
				_ = os.Rename(path, root+"/aside")
				_ = os.Symlink(target, path)
				_ = os.RemoveAll(path)
				_ = os.Rename(root+"/aside", path)
			}
		})
		for range 3000 {
			content, _ := read(tree, root+"/out/f")
			if !assert.NotEqual(t, "private", content) {
				break
			}
			_ = tree.Write(root+"/out/f", []byte("out"), 0o644)
		}
		stop.Store(true)
		swapper.Wait()
		untouched(t, root)
	}
}

func TestLimitOfLoadFromBothSides(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	load := func(size int64) ([]byte, error) {
		path := filepath.Join(root, "sparse")
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		require.NoError(t, os.Truncate(path, size))
		file, err := NewTree(root).Open(path, "sparse", nil)
		require.NoError(t, err)
		defer file.Close()
		return file.Load()
	}
	content, err := load(256 << 20)
	require.NoError(t, err)
	assert.Equal(t, 256<<20, len(content)) //nolint:testifylint // Len would print it
	_, err = load(256<<20 + 1)
	assert.ErrorContains(t, err, "larger than 256 MiB")
}
