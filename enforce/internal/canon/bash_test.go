//go:build linux

package canon

import (
	"context"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/verdict"
)

var (
	mutants = flag.Int("mutants", 1200, "how many changed scripts to hold against real shells")
	seed    = flag.Uint64("seed", 1, "of the changes")
)

// The recorder notes its name, folder, whether it reads the file "in", and its arguments.
const recorder = `#!/bin/sh
in=; [ /dev/stdin -ef "$ROOT/in" ] && in=in
line="${0##*/}$US$PWD$US$in"; for arg; do line="$line$US$arg"; done
printf '%s\036' "$line" >>"$ROOT/../record"
[ "${0##*/}" != no ]
`

// A bench is a folder in which only recorders and a few wrappers can be run.
type bench struct {
	*Resolver
	t *testing.T
}

func newBench(t *testing.T) bench {
	top := tree(t, "bin/", "work/").root
	for _, name := range []string{"a", "b", "c", "no"} {
		require.NoError(t, os.WriteFile(top+"/bin/"+name, []byte(recorder), 0o755))
	}
	for _, name := range []string{"bash", "sh", "env", "timeout", "xargs", "find", "nice"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, top+"/bin/"+name))
	}
	r, err := NewResolver(top+"/work", top+"/bin")
	require.NoError(t, err)
	return bench{r, t}
}

// holds runs a script, unless the gate finds something unknown in it, and
// checks that all it started and opened was among the steps.
func (b bench) holds(shell, script string) (ran bool) {
	t := b.t
	call, err := b.Expand(verdict.Exec, map[string]any{"command": script})
	runsFile := func(s Step) bool { return len(s.Argv) > 1 && s.Argv[0] == "bash" } // which is not looked into
	if err != nil || slices.ContainsFunc(call.Steps, func(s Step) bool { return s.Why != "" || runsFile(s) }) {
		return false
	}
	require.NoError(t, os.RemoveAll(b.root))
	require.NoError(t, os.MkdirAll(b.root+"/d/d", 0o755))
	require.NoError(t, os.WriteFile(b.root+"/in", []byte("c\n"), 0o644))
	require.NoError(t, os.WriteFile(b.root+"/../record", nil, 0o644))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.search+"/"+shell, "-c", "--", script, "name")
	cmd.Dir, cmd.Env = b.root, []string{"PATH=" + b.search, "HOME=" + b.root, "ROOT=" + b.root, "US=\037"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	_, _ = cmd.CombinedOutput() // many of the scripts fail
	_ = cmd.Cancel()            // what is left in the background must not write to the next record
	opened := func(tool, path string) {
		assert.True(t, slices.ContainsFunc(call.Steps, func(s Step) bool { return s.Tool == tool && s.Path == path }),
			"%q: %s %q is not in %q", script, tool, path, outline(b.Resolver, call))
	}
	record, err := os.ReadFile(b.root + "/../record")
	require.NoError(t, err)
	for line := range strings.FieldsFuncSeq(string(record), func(r rune) bool { return r == '\036' }) {
		fields := strings.Split(line, "\037")
		argv := append([]string{fields[0]}, fields[3:]...)
		unexpanded := shell == "sh" && strings.ContainsAny(line, "{$") // dash passes on what bash would expand
		assert.True(t, slices.ContainsFunc(call.Steps, func(s Step) bool {
			if unexpanded && s.Tool == verdict.Exec {
				s.Argv = []any{s.Argv[0], verdict.Unknown{}}
			}
			return covers(s, fields[1], argv)
		}),
			"%q: %q in %s is not in %q", script, argv, fields[1], outline(b.Resolver, call))
		if fields[2] != "" {
			opened(verdict.FileRead, b.root+"/in")
		}
	}
	require.NoError(t, filepath.WalkDir(b.root, func(path string, entry fs.DirEntry, err error) error {
		compared := shell == "sh" && (digitsOnly(entry.Name()) || entry.Name() == "=")
		if err == nil && !entry.IsDir() && path != b.root+"/in" && !compared {
			opened(verdict.FileWrite, path)
		}
		return err
	}))
	return true
}

// covers compares up to the first unknown word.
func covers(s Step, dir string, argv []string) bool {
	if s.Tool != verdict.Exec || s.dir != "" && s.dir != dir {
		return false
	}
	for i, arg := range s.Argv {
		if _, unknown := arg.(verdict.Unknown); unknown {
			return true
		} else if i >= len(argv) || arg != argv[i] {
			return false
		}
	}
	return len(argv) == len(s.Argv)
}

func TestRealShellsDoOnlyWhatWasJudged(t *testing.T) {
	b := newBench(t)
	for _, script := range scripts {
		assert.True(t, b.holds("bash", script) && b.holds("sh", script) || b.holds("sh", "bash -c "+quoted(script)), "%q is not understood", script)
	}
	// No script or piece has a slash or "..", so none can name a file outside the bench.
	pieces := []string{
		"'", `"`, "`", `\`, "\n", "\\\n", "\r", " ", "\t", "#", " #", "$", "$(", ")", "(", "{", "}", "${x:-", "$'", ";", "&", "|", "<", ">",
		";c;", "\nc\n", "$(c)", "`c`", "'$(c)'", "<(c)", "\nE\n", "E", "<<E", "!", "=", "[", "]", ",", "-", "*", "$x", "$((", "))", "2", `\\`, "''",
		">&", "<&", "&>", "<<<", "<<", "${", "\"'", "@(", "[[ ", " ]]", "((", " c ", "=(", "$\"", "\f", "\u00a0", "0", "{x}", "%", ":",
	}
	random, ran := rand.New(rand.NewPCG(*seed, 0)), 0
	for range *mutants {
		script := scripts[random.IntN(len(scripts))]
		for range 1 + random.IntN(3) {
			at := random.IntN(len(script) + 1)
			script = script[:at] + pieces[random.IntN(len(pieces))] + script[min(len(script), at+random.IntN(4)/3):]
		}
		if random.IntN(4) == 0 {
			script = []string{"sh", "bash"}[random.IntN(2)] + " -c " + quoted(script)
		}
		if b.holds([]string{"bash", "sh"}[random.IntN(2)], script) {
			ran++
		}
	}
	t.Logf("%d of %d were understood and run", ran, *mutants)
	assert.Greater(t, ran, *mutants/10)
}
