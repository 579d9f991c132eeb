//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// modes are the ways in which a run can be confined.
var modes = map[string]Config{
	"kernel":   {},
	"landlock": {noNamespaces: true},
	"gvisor":   {Kind: GVisor},
}

// need skips a test whose program is missing, except in CI.
func need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	require.NoError(t, err)
	return path
}

// A fixture is a folder with in/ to read, out/ to write, and other/ not listed.
type fixture struct {
	*testing.T
	Config
	dir string

	mu     sync.Mutex
	blocks []Block
}

func newFixture(t *testing.T, cfg Config) *fixture {
	if cfg.Kind == GVisor {
		need(t, "runsc")
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	f := &fixture{T: t, Config: cfg, dir: dir}
	f.put("in/a.txt", "listed")
	f.put("other/secret", "not listed")
	f.Read, f.Write = []string{f.path("in/**")}, []string{f.path("out/**")}
	f.Blocked = func(b Block) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.blocks = append(f.blocks, b)
	}
	return f
}

// eachMode runs a test in the named modes, or in all.
func eachMode(t *testing.T, test func(*fixture), names ...string) {
	t.Parallel()
	for name, cfg := range modes {
		if len(names) == 0 || slices.Contains(names, name) {
			t.Run(name, func(t *testing.T) { test(newFixture(t, cfg)) })
		}
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) put(name, text string) {
	require.NoError(f, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	require.NoError(f, os.WriteFile(f.path(name), []byte(text), 0o644))
}

func (f *fixture) get(name string) string {
	text, err := os.ReadFile(f.path(name))
	require.NoError(f, err)
	return string(text)
}

func (f *fixture) shell(script string, args ...string) Command {
	return Command{Path: "/bin/sh", Args: append([]string{"sh", "-c", script, "sh"}, args...), Dir: f.dir}
}

// try returns what a script printed on both streams. It skips a test whose script needs a missing program.
func (f *fixture) try(script string, args ...string) (string, error) {
	for _, program := range []string{"python3", "git"} {
		if slices.Contains(strings.FieldsFunc(script, func(r rune) bool { return r == ' ' || r == ';' }), program) {
			need(f, program)
		}
	}
	var out bytes.Buffer
	cmd := f.shell(script, args...)
	cmd.Stdout, cmd.Stderr = &out, &out
	err := Run(f.Context(), f.Config, cmd)
	return strings.TrimSpace(out.String()), err
}

func (f *fixture) sh(script string, args ...string) string {
	f.Helper()
	out, err := f.try(script, args...)
	require.NoError(f, err, out)
	return out
}

// succeeding returns those of the commands that end with status 0, in one run.
func (f *fixture) succeeding(commands ...string) []string {
	f.Helper()
	out := f.sh(`for c; do if sh -c "$c" >/dev/null 2>&1; then echo "$c"; fi; done`, commands...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' })
}

func (f *fixture) python(source string, args ...string) string {
	f.Helper()
	need(f, "/usr/bin/python3")
	return f.sh(`exec /usr/bin/python3 -B -c "$@"`, append([]string{source}, args...)...)
}

// running counts the processes on the host whose command line has a word.
func running(word string) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(word)) {
			n++
		}
	}
	return n
}
