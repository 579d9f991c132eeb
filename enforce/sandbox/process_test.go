//go:build linux && (amd64 || arm64)

package sandbox

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStreamsAndStatus(t *testing.T) {
	eachMode(t, func(f *fixture) {
		var out, errOut bytes.Buffer
		cmd := f.shell("cat; echo oops >&2; exit 3")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("in"), &out, &errOut
		var exit *exec.ExitError
		require.ErrorAs(f, Run(f.Context(), f.Config, cmd), &exit)
		assert.Equal(f, []any{3, "in", "oops\n"}, []any{exit.ExitCode(), out.String(), errOut.String()})

		_, err := f.try("kill $$")
		require.ErrorAs(f, err, &exit)
		assert.Equal(f, 143, exit.ExitCode())
	})
}

func TestNothingIsInherited(t *testing.T) {
	eachMode(t, func(f *fixture) {
		leaked, err := syscall.Open(f.path("other/secret"), syscall.O_RDONLY, 0) // and not closed on exec
		require.NoError(f, err)
		defer syscall.Close(leaked)
		assert.Equal(f, "['HOME', 'PATH', 'TMPDIR'] [0, 1, 2]", f.python(`import os
def is_open(fd):
    try: return os.fstat(fd)
    except OSError: return None
print(sorted(k for k in os.environ if k not in ("PWD", "LC_CTYPE") and not k.startswith("GIT_")), [fd for fd in range(1024) if is_open(fd)])`))
	})
}

func TestARunThatMayReadTheListOfUsersKnowsItsName(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.Read = append(f.Read, "/etc/passwd", "/etc/group")
		assert.Equal(f, "root root", f.sh(`echo $(id -un 0) $(id -gn 0)`))
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachMode(t, func(f *fixture) {
		other := exec.Command("/bin/sleep", "60")
		other.Env = []string{"TOKEN=hunter2"}
		require.NoError(f, other.Start())
		defer func() { _ = other.Process.Kill(); _ = other.Wait() }()
		pid := strconv.Itoa(other.Process.Pid)
		assert.Empty(f, f.succeeding("kill -0 "+pid, "cat /proc/"+pid+"/environ", "cat /proc/"+pid+"/cmdline", "prlimit --pid "+pid+" --nofile=1"))
		// The keeper has the caller's memory.
		assert.NotContains(f, f.sh(`cat /proc/1/cmdline /proc/1/environ /proc/$PPID/cmdline 2>&1; true`), filepath.Base(os.Args[0]))
	})
}

func TestRefusedSystemCall(t *testing.T) {
	eachMode(t, func(f *fixture) {
		assert.Empty(f, f.succeeding("unshare -U true"))
		assert.Contains(f, f.blocks, Block{Syscall, "unshare"})
	}, "kernel", "landlock")
}

// daemon leaves a process of its own session behind, with $1 in its command line.
const daemon = `setsid sh -c 'echo up; sleep 60; :' "$1" & `

func TestNothingOutlivesTheCommand(t *testing.T) {
	eachMode(t, func(f *fixture) {
		word := rand.Text()
		f.sh(daemon+"sleep 0.1", word)
		assert.Zero(f, running(word))
	})
}

func TestContextKills(t *testing.T) {
	eachMode(t, func(f *fixture) {
		word, frozen := rand.Text(), errors.New("frozen")
		ctx, cancel := context.WithCancelCause(f.Context())
		r, w := io.Pipe()
		cmd := f.shell(`trap '' TERM INT; `+daemon+"wait", word)
		cmd.Stdout = w
		p, err := Start(ctx, f.Config, cmd)
		require.NoError(f, err)
		_, _ = bufio.NewReader(r).ReadString('\n')
		cancel(frozen)
		_, err = p.Wait()
		require.ErrorIs(f, err, frozen)
		assert.Zero(f, running(word))
	})
}

// TestCallerProcess is the caller that TestNothingOutlivesTheCaller kills.
func TestCallerProcess(t *testing.T) {
	mode, ok := os.LookupEnv("SANDBOX_TEST_MODE")
	if !ok {
		t.Skip("another test runs this one")
	}
	args := []string{"sh", "-c", "mkdir -p ~/a/b; chmod a-w ~/a; " + daemon + "wait", "sh", os.Getenv("TMPDIR")}
	require.NoError(t, Run(t.Context(), modes[mode], Command{Path: "/bin/sh", Args: args, Stdout: os.Stdout}))
}

func TestNothingOutlivesTheCaller(t *testing.T) {
	eachMode(t, func(f *fixture) {
		tmp := f.TempDir()
		caller := exec.Command(os.Args[0], "-test.run=^TestCallerProcess$", "-test.outputdir="+tmp)
		caller.Env = append(os.Environ(), "SANDBOX_TEST_MODE="+filepath.Base(f.Name()), "TMPDIR="+tmp)
		out, err := caller.StdoutPipe()
		require.NoError(f, err)
		require.NoError(f, caller.Start())
		line, _ := bufio.NewReader(out).ReadString('\n')
		require.Equal(f, "up\n", line)
		require.Greater(f, running(tmp), 1) // the keeper has the caller's command line
		require.NoError(f, caller.Process.Kill())
		_ = caller.Wait()
		assert.Eventually(f, func() bool {
			left, _ := os.ReadDir(tmp)
			return running(tmp) == 0 && len(left) == 0
		}, 10*time.Second, 10*time.Millisecond)
	})
}

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		script string
	}{
		"time":      {Limits{Time: 300 * time.Millisecond}, "sleep 60"},
		"CPU":       {Limits{CPU: 200 * time.Millisecond}, `while :; do sh -c 'i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done'; done`},
		"output":    {Limits{Output: 1000}, "yes"},
		"processes": {Limits{Processes: 8}, `exec python3 -c "$1"`},
		// No one process is over the limit.
		"memory": {Limits{Memory: 64 << 20}, `for i in 1 2 3 4 5 6 7 8 9; do python3 -c 'import time; b = b"x" * (40<<20); time.sleep(60)' & done; wait`},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(f *fixture) {
				f.Limits = c.limits
				f.Limits.Time = cmp.Or(f.Limits.Time, 40*time.Second)
				out, err := f.try(c.script, `import os, time
for i in range(150):
    try:
        if os.fork() == 0: break
    except OSError: pass
time.sleep(60)`)
				var limit *LimitError
				require.ErrorAs(f, err, &limit, out)
				assert.Equal(f, name, limit.Limit, out)
				assert.Contains(f, f.blocks, Block{Limit, name})
				assert.LessOrEqual(f, len(out), 1000)
			})
		})
	}
}

func TestARunWithinItsLimitsEnds(t *testing.T) {
	for name, c := range map[string]struct {
		limits Limits
		python string
	}{
		"CPU":       {Limits{CPU: 3 * time.Second}, "while time.process_time() < 0.3: pass"},
		"memory":    {Limits{Memory: 64 << 20}, `b = b"x" * (40<<20)`},
		"processes": {Limits{Processes: 20}, "for i in range(19): os.fork() or (time.sleep(60), os._exit(0))"},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(f *fixture) {
				f.Limits = c.limits
				// The pause is for the monitor to take its samples.
				assert.Equal(f, "done", f.sh(`exec python3 -c "$1"`, "import os, time\n"+c.python+"\ntime.sleep(0.2); print('done')"))
			})
		})
	}
}

func TestLimitOfOutputFromBothSides(t *testing.T) {
	f := newFixture(t, Config{Limits: Limits{Output: 4}})
	assert.Equal(t, "four", f.sh("printf fo; printf ur >&2"))
	_, err := f.try("printf fives")
	assert.ErrorContains(t, err, "limit on output (4 bytes)")
}

func TestMemoryThatAForkUnmappedStillCounts(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.Limits = Limits{Memory: 64 << 20, Time: 40 * time.Second}
		out, err := f.try(`exec python3 -c "$1"`, `import os, time
kept = []
for i in range(12):
    kept.append(b"x" * (25<<20))
    if os.fork() == 0: os._exit(0)
    os.wait()
time.sleep(60)`)
		assert.ErrorContains(f, err, "limit on memory", out)
	}, "gvisor")
}

func TestKernelRefusesForksPastTheLimit(t *testing.T) {
	if os.Getuid() == 0 && !kernelAtLeast(6, 14) {
		t.Skip("only the monitor caps root here")
	}
	f := newFixture(t, Config{Limits: Limits{Processes: 5}})
	out, err := f.try("for i in 1 2 3 4 5 6 7 8 9; do sleep 60 & echo started; done")
	require.Error(t, err)
	assert.Equal(t, 5, strings.Count(out, "started"), out)
}

func TestEverydayTools(t *testing.T) {
	eachMode(t, func(f *fixture) {
		assert.Equal(f, "first", f.sh(`set -e; cd out; git init -q .; echo a >a; git add a
			git -c user.name=n -c user.email=n@example.com commit -qm first; git status --short; git log --format=%s`))
		assert.Equal(f, "ok", f.python(`import asyncio, sqlite3, ssl, subprocess, tempfile
tempfile.TemporaryFile(); ssl.create_default_context(); asyncio.run(asyncio.sleep(0)); subprocess.run(["echo", "ok"])`))
	})
}

func TestMissingRunsc(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	err := Run(t.Context(), Config{Kind: GVisor}, Command{Path: "/bin/true"})
	require.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, "install it")
}

// TestAsOrdinaryUser runs all the other tests again, without root.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("these tests already run as one")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "ordinary")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	require.NoError(t, os.Chmod(dir, 0o777))
	require.NoError(t, exec.Command("install", "-m755", os.Args[0], dir+"/sandbox.test").Run())
	again := exec.Command(dir + "/sandbox.test")
	again.Dir, again.Env = dir, append(os.Environ(), "TMPDIR="+dir, "GOCOVERDIR="+dir)
	again.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := again.CombinedOutput()
	require.NoError(t, err, string(out))
}

// TestWhereNamespacesAreForbidden runs the default kind on what is, to it, a
// machine that allows none: a user namespace whose own quota is zero.
func TestWhereNamespacesAreForbidden(t *testing.T) {
	out, err := exec.Command(need(t, "unshare"), "-Ur", "sh", "-c", `echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" -test.v -test.run="$1"`,
		os.Args[0], "^Test(ListedFilesWork|OtherFiles.*|Proxy)$/^kernel$").CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Equal(t, 3, strings.Count(string(out), "/kernel ("), string(out))
}

func TestManyAtOnce(t *testing.T) {
	eachMode(t, func(f *fixture) {
		var runs sync.WaitGroup
		for i := range 40 {
			runs.Go(func() {
				runtime.GC()
				out, err := f.try(`echo "$1" | cat`, strconv.Itoa(i))
				assert.NoError(f, err)
				assert.Equal(f, strconv.Itoa(i), out)
			})
		}
		runs.Wait()
	}, "kernel", "landlock")
}
