// Package manual_test holds the README, the pages under docs and the policy's
// JSON Schema to the product. Every fenced block of a page has a test:
//
//   - A yaml block is a policy, and must compile.
//   - A go block must be an excerpt of a test or an example. See excerpt_test.go.
//   - Any other block must be used by the page's script, testdata/PAGE.txtar,
//     which runs each command and compares its output. See script_test.go.
package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/policy"
)

var root, _ = filepath.Abs("../..") // tests change their working folder

var (
	fenced    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
	named     = regexp.MustCompile(`(?m)^name:`)
	goFile    = regexp.MustCompile("`([\\w/]+/\\w+\\.go)`")
	step      = regexp.MustCompile("(?m)^\\|[^|]*\\| (`[^|]*) \\| ([^|]*\\.go`) \\|")
)

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	return append(paths, filepath.Join(root, "README.md"))
}

// A block is what stands between two fences.
type block struct{ place, language, text string }

func blocks(t *testing.T, page string) (all []block) {
	text := read(t, page)
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		place := fmt.Sprint(filepath.Base(page), ":", 1+strings.Count(text[:at[0]], "\n"))
		all = append(all, block{place, text[at[2]:at[3]], text[at[4]:at[5]]})
	}
	require.NotRegexp(t, "(?m)^\\W*(```|~~~)", prose(t, page), "%s has a fence that the tests cannot read", page)
	return all
}

func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (slugs []string) {
	for _, m := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return slugs
}

func TestLinksResolve(t *testing.T) {
	var linked []string
	for _, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(m[1], "://") {
				continue
			}
			target := page
			path, anchor, _ := strings.Cut(m[1], "#")
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.True(t, slices.Contains(anchors(t, target), anchor), "%s links to %s, which is no heading", page, m[1])
			}
			linked = append(linked, target)
		}
	}
	assert.Contains(t, linked, filepath.Join(root, "docs", "policy.md"))
}

func TestLinksResolveInAnArchive(t *testing.T) {
	need(t, "make", "perl")
	archive := t.TempDir()
	out, err := exec.Command("make", "-C", root, "manual", "TO="+archive, "SOURCE=https://example.com/tree").CombinedOutput()
	require.NoError(t, err, string(out))
	for _, page := range pages(t) {
		page = archive + strings.TrimPrefix(page, root)
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			path, _, _ := strings.Cut(m[1], "#")
			if source, ok := strings.CutPrefix(path, "https://example.com/tree/"); ok {
				_, err = os.Stat(filepath.Join(root, source))
			} else if !strings.Contains(path, "://") {
				_, err = os.Stat(filepath.Join(filepath.Dir(page), path))
			}
			require.NoError(t, err, page)
		}
	}
}

func TestTheArchitecturePageNamesFilesThatExist(t *testing.T) {
	files := goFile.FindAllStringSubmatch(prose(t, filepath.Join(root, "docs", "architecture.md")), -1)
	require.NotEmpty(t, files)
	for _, m := range files {
		assert.FileExists(t, filepath.Join(root, m[1]))
	}
	steps := step.FindAllStringSubmatch(prose(t, filepath.Join(root, "docs", "architecture.md")), -1)
	require.NotEmpty(t, steps)
	for _, m := range steps {
		var source string
		for _, file := range goFile.FindAllStringSubmatch(m[2], -1) {
			source += read(t, filepath.Join(root, file[1]))
		}
		for _, name := range codeSpan.FindAllString(m[1], -1) {
			assert.True(t, strings.Contains(source, ") "+strings.Trim(name, "`")+"("), "%s is no method in %s", name, m[2])
		}
	}
}

func withName(source string) string {
	if named.MatchString(source) {
		return source
	}
	return source + "name: fragment\n"
}

// Every YAML block is a policy, or one that lacks only its name. Fence other YAML as yml.
func TestPolicySnippetsCompile(t *testing.T) {
	schema, found := compileSchema(t), 0
	for _, page := range pages(t) {
		for _, b := range blocks(t, page) {
			if b.language != "yaml" {
				continue
			}
			found++
			t.Run(b.place, func(t *testing.T) {
				source := withName(b.text)
				pol, err := policy.Compile([]byte(source))
				require.NoError(t, err, source)
				assert.NoError(t, validate(t, schema, source))
				for _, warning := range pol.Warnings() {
					assert.Contains(t, warning.Message, "the key is not whole", "only keys may be cut short, in:\n%s", source)
				}
			})
		}
	}
	assert.NotZero(t, found)
}
