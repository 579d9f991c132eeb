//go:build unix

package canon

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/unicode/norm"

	"github.com/stilegate/stilegate/verdict"
)

func TestPathResolvesLinksBeforeDots(t *testing.T) {
	r := tree(t, "a/b/", "short -> a/b", "dangling -> ROOT/a/new", "loop -> loop")
	for path, want := range map[string]string{
		"short/../f": "a/f", "dangling": "a/new", "./a//none/../b/.": "a/b", "none/../short/f": "a/b/f", r.root + "/short": "a/b",
	} {
		call, err := r.Expand(verdict.FileWrite, map[string]any{"path": path})
		require.NoError(t, err)
		assert.Equal(t, map[string]any{"path": r.root + "/" + want}, call.Steps[0].Args())
	}
	for path, cause := range map[string]string{
		"": "missing", "loop/secret": "loop", "secret\x00": "NUL", strings.Repeat("secret/", 1000): "longer", strings.Repeat("secret", 50): "too long",
	} {
		_, err := r.Path(path)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestPathIsWhereTheKernelCreates(t *testing.T) {
	random, created := rand.New(rand.NewPCG(1, 0)), 0
	// The depth keeps ".." inside the temporary folder, which is checked again before each open.
	const top = "1/2/3/4/5/6/"
	path := func() string {
		names := make([]string, 1+random.IntN(3))
		for i := range names {
			names[i] = []string{"a", "b", "l", "m", "n", "..", "."}[random.IntN(7)]
		}
		return strings.Join(names, "/")
	}
	for range 100 {
		r := tree(t, top+"a/b/", top+"b/", top+"l -> "+path(), top+"a/m -> ROOT/"+top+path(), top+"a/b/l -> "+path())
		for range 30 {
			name := top + path()
			resolved, err := r.Path(name)
			if err != nil {
				_, err = os.Stat(r.root + "/" + name)
				require.Error(t, err, name)
				continue
			}
			if !strings.HasPrefix(resolved, r.root+"/") {
				continue
			}
			if file, err := os.Create(r.root + "/" + name); err == nil {
				opened, _ := file.Stat()
				judged, _ := os.Lstat(resolved)
				require.True(t, os.SameFile(opened, judged), name)
				plain, _ := filepath.EvalSymlinks(resolved)
				require.Equal(t, plain, resolved)
				require.NoError(t, file.Close())
				created++
			}
		}
	}
	assert.Greater(t, created, 300)
}

func TestNamesTakeTheSpellingOfTheirFolder(t *testing.T) {
	r := tree(t, "secret", "cl\u00e9s/key", "link -> secret")
	require.NoError(t, os.Link(r.root+"/secret", r.root+"/hard"))
	r.files.lstat = func(path string) (os.FileInfo, error) { // as on macOS
		if name, found := strings.CutPrefix(path, r.root); found {
			path = r.root + norm.NFC.String(strings.ToLower(name))
		}
		return os.Lstat(path)
	}
	r.folds = r.ignoresCase()
	for given, want := range map[string]string{"SECRET": "secret", "NEW": "NEW", "CLE\u0301S/Key": "cl\u00e9s/key", "cle\u0301s/New": "cl\u00e9s/New"} {
		path, err := r.Path(given)
		require.NoError(t, err)
		assert.Equal(t, r.root+"/"+want, path)
	}
}

func TestAccentsAsListed(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("its file systems find either encoding themselves")
	}
	root := tree(t, "cl\u00e9s/ne\u0301e", "Key").root
	for given, want := range map[string]string{"cle\u0301s/n\u00e9e/new": "cl\u00e9s/ne\u0301e/new", "\u212aey": "Key", "\u00e9": "\u00e9"} {
		assert.Equal(t, root+"/"+want, AsListed(root+"/"+given))
	}
}

func TestOnlyARememberingResolverMissesANewLink(t *testing.T) {
	r := tree(t, "a", "old -> a")
	quick := r.Remembering()
	leads := func(r *Resolver, name string) string {
		path, err := r.Path(name)
		require.NoError(t, err)
		return filepath.Base(path)
	}
	assert.Equal(t, []string{"a", "new", "new"}, []string{leads(quick, "old"), leads(quick, "new"), leads(r, "new")})
	require.NoError(t, os.Symlink("a", r.root+"/new"))
	assert.Equal(t, []string{"a", "new", "a"}, []string{leads(quick, "old"), leads(quick, "new"), leads(r, "new")})
}
