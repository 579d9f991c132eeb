package enforce_test

import (
	"archive/zip"
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// A workshop is a desk whose root holds in/a.txt and vault/key.
type workshop struct {
	*desk
	root string
}

// newWorkshop takes the rest of a policy after the clerk's commands and paths.
func newWorkshop(t *testing.T, rest string, change ...func(*enforce.Config)) *workshop {
	w := &workshop{root: t.TempDir()}
	config := inMemory(t, allowAll+"roles:\n  clerk:\n    commands: ['*']\n    write: [out/**]\n"+strings.ReplaceAll(rest, "$ROOT", w.root))
	config.Root = w.root
	for _, f := range change {
		f(&config)
	}
	w.desk = openDesk(t, config)
	w.put("in/a.txt", "listed")
	w.put("vault/key", "The combination of the safe is kept under the mat")
	return w
}

func (w *workshop) put(name, text string) {
	path := filepath.Join(w.root, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(w.t, os.WriteFile(path, []byte(text), 0o755))
}

func (w *workshop) command(args ...string) *enforce.Cmd {
	if args[0] == "python3" && os.Getenv("CI") != "true" {
		if _, err := exec.LookPath(args[0]); err != nil {
			w.t.Skip(err)
		}
	}
	return w.Command(w.ctx, args[0], args[1:]...)
}

func (w *workshop) output(cmd *enforce.Cmd) string {
	w.t.Helper()
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, string(out))
	return strings.TrimSpace(string(out))
}

// decisions closes the gate.
func (w *workshop) decisions() (all []string) {
	for _, e := range w.entries("decision") {
		d := e.Decision
		all = append(all, strings.TrimSpace(fmt.Sprintln(d.Verdict, d.Tool, d.Rule, d.Isolation)))
	}
	return all
}

func TestCommandIsJudgedThenConfined(t *testing.T) {
	w := newWorkshop(t, "    read: [in/**]\n")
	assert.Equal(t, "LISTED", w.output(w.command("sh", "-c", "tr a-z A-Z <in/a.txt >out/b; cat out/b")))
	refusal(t, w.command("sh", "-c", "touch out/ran; cat <vault/key").Run(), verdict.Deny, verdict.GuardScope)
	assert.NoFileExists(t, filepath.Join(w.root, "out/ran"))

	_, err := w.command("cat", "vault/key").Output()
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	assert.Contains(t, string(exit.Stderr), "vault/key")
	assert.Equal(t, []string{
		"allow exec default kernel", "deny exec guard:scope kernel", "allow exec default kernel", "deny file.read guard:sandbox kernel",
	}, w.decisions())
	block := w.entries("decision")[3]
	assert.Contains(t, string(block.Content.Args), "vault/key")
	assert.NotContains(t, string(block.Raw), "vault/key")
}

func TestAPatternMayMatchWhatTheSandboxHides(t *testing.T) {
	d := deskAmong(t, allowAll, "notes.txt")
	out, err := d.Command(d.ctx, "sh", "-c", "grep -l e *.*").Output()
	require.NoError(t, err)
	assert.Equal(t, "notes.txt\n", string(out))
	refusal(t, d.Command(d.ctx, "cat", "policy.yaml").Run(), verdict.Deny, verdict.GuardSelf)
	d.refuses("exec", shellArgs("grep -l e *.*"), verdict.Deny, verdict.GuardSelf)
}

func TestCommandPipes(t *testing.T) {
	w := newWorkshop(t, "")
	cmd := w.command("cat")
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.Error(t, cmd.Wait())
	require.NoError(t, cmd.Start())
	require.Error(t, cmd.Start())
	fmt.Fprintln(in, "ping")
	lines := bufio.NewReader(out)
	line, _ := lines.ReadString('\n')
	assert.Equal(t, "ping\n", line)
	in.Close()
	_, err = lines.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	require.NoError(t, cmd.Wait())
	assert.True(t, cmd.ProcessState.Success())
	require.Error(t, cmd.Wait())
}

func TestCommandEndsWithItsContextThoughNobodyReads(t *testing.T) {
	w := newWorkshop(t, "")
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	cmd := w.Command(ctx, "yes")
	_, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	time.AfterFunc(200*time.Millisecond, cancel) // by then the pipe is usually full, and it must end either way
	assert.ErrorIs(t, cmd.Wait(), context.Canceled)
}

func TestCommandEnvironment(t *testing.T) {
	for name, value := range map[string]string{"LANG": "C", "APP_MODE": "test", "TOKEN": "t", "APP_KEY": "k", "STILEGATE_SECRET": "s"} {
		t.Setenv(name, value)
	}
	w := newWorkshop(t, `    env: [LANG, APP_*, STILEGATE_*, HOME, GOFLAGS=-mod=mod]
    hosts: [api.example.com]
    credentials: [{host: api.example.com, header: X-Key, env: APP_KEY}]
`)
	cmd := w.command("printenv")
	cmd.Env = append(os.Environ(), "APP_OWN=1")
	var got []string
	for variable := range strings.Lines(w.output(cmd)) {
		if !strings.Contains(strings.ToUpper(variable), "_PROXY=") && !strings.HasPrefix(variable, "PATH=") {
			got = append(got, strings.TrimSpace(variable))
		}
	}
	assert.ElementsMatch(t, []string{"HOME=/.sandbox/home", "TMPDIR=/.sandbox/tmp", "LANG=C", "APP_MODE=test", "APP_OWN=1", "GOFLAGS=-mod=mod"}, got)

	cmd = w.command("printenv")
	cmd.Env = []string{"LD_PRELOAD=out/x.so"}
	refusal(t, cmd.Run(), verdict.Deny, verdict.GuardScope)
}

func TestCommandFindsNoPlantedProgram(t *testing.T) {
	w := newWorkshop(t, "    read: [in/**]\n")
	for _, name := range []string{"out/cat", "vault/cat", "in/hello"} {
		w.put(name, "#!/bin/sh\necho "+name)
	}
	t.Setenv("PATH", strings.ReplaceAll("@/out:@/vault:out:@/in:/usr/bin:/bin", "@", w.root))
	assert.Equal(t, "listed", w.output(w.command("cat", "in/a.txt")))
	assert.Equal(t, "listedin/hello", w.output(w.command("sh", "-c", "cat in/a.txt; hello")))
	assert.Equal(t, "out/cat", w.output(w.command("./out/cat")))
	require.ErrorIs(t, w.command("no-such-program").Run(), exec.ErrNotFound)
	require.ErrorContains(t, w.command("cat", "\xff").Run(), "UTF-8")
}

func TestCommandConditions(t *testing.T) {
	w := newWorkshop(t, `rules:
  - {id: quiet, when: 'tool == "exec" && args.program == "echo"', verdict: conditional, conditions: {set: {argv: '["echo", "changed"]'}}}
  - {id: brief, when: 'tool == "exec" && args.program == "sleep"', verdict: conditional, conditions: {timeout: 100ms}}
  - {id: odd, when: 'tool == "exec" && args.program == "date"', verdict: conditional, conditions: {set: {stdin: '"text"'}}}
`)
	assert.Equal(t, "changed", w.output(w.command("echo", "given")))
	require.ErrorIs(t, w.command("sleep", "60").Run(), context.DeadlineExceeded)
	refusal(t, w.command("date").Run(), verdict.Deny, verdict.GuardArgs)
}

func TestFreezeKillsACommand(t *testing.T) {
	w := newWorkshop(t, "")
	cmd := w.command("sleep", "60")
	require.NoError(t, cmd.Start())
	require.NoError(t, w.Freeze(t.Context(), verdict.Frozen{Extent: verdict.PerAgent, Name: "clerk-1"}))
	require.ErrorContains(t, cmd.Wait(), "frozen")
	assert.Equal(t, 137, cmd.ProcessState.ExitCode())
}

func TestCommandLimits(t *testing.T) {
	w := newWorkshop(t, "", func(c *enforce.Config) { c.Limits.Output = 10 })
	out, err := w.command("yes").Output()
	require.ErrorAs(t, err, new(*sandbox.LimitError))
	assert.Len(t, out, 10)
	assert.Equal(t, []string{"allow exec default kernel", "deny exec guard:sandbox kernel"}, w.decisions())
}

func TestCommandWithoutRolesGetsTheRootButNotTheGate(t *testing.T) {
	w := &workshop{root: t.TempDir(), desk: &desk{t: t}}
	w.put("stilegate.yaml", allowAll)
	w.put("probe", "#!/bin/sh\necho made >made; cat made stilegate.yaml .stilegate/*; rm -rf stilegate.yaml .stilegate; true")
	p, err := policy.Load(filepath.Join(w.root, "stilegate.yaml"))
	require.NoError(t, err)
	w.desk = openDesk(t, enforce.Config{Policy: p, Root: w.root, Dir: filepath.Join(w.root, ".stilegate")})
	out, err := w.command("./probe").Output()
	require.NoError(t, err)
	assert.Equal(t, "made\n", string(out))
	assert.FileExists(t, p.Path())
	assert.Contains(t, w.decisions(), "deny file.read guard:sandbox kernel") // and the log still verifies
}

func TestCommandUnconfined(t *testing.T) {
	w := newWorkshop(t, "", func(c *enforce.Config) { c.Unconfined = true })
	assert.Equal(t, "listed", w.output(w.command("cat", "in/a.txt")))
	require.NoError(t, w.session.Label(w.ctx, "vault", "something"))
	refusal(t, w.command("date").Run(), verdict.Escalate, verdict.GuardExposure)
	assert.Equal(t, []string{"allow exec default unconfined", "escalate exec guard:exposure unconfined"}, w.decisions())
}

func TestCommandWhoseSandboxIsMissingDoesNotRun(t *testing.T) {
	w := newWorkshop(t, "    sandbox: gvisor\n")
	t.Setenv("PATH", t.TempDir())
	require.ErrorIs(t, w.command("touch", "out/ran").Run(), sandbox.ErrUnavailable)
	assert.NoFileExists(t, filepath.Join(w.root, "out/ran"))
}

const vaultSource = `sources: [{label: vault, when: 'tool == "file.read" && args.path.startsWith("$ROOT/vault/")'}]` + "\n"

func TestCommandThatCouldReadLabelledFiles(t *testing.T) {
	w := newWorkshop(t, "    read: [in/**]\n"+vaultSource)
	w.output(w.command("cat", "in/a.txt"))
	assert.Empty(t, w.session.Labels())

	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request left") }))
	defer server.Close()
	w = newWorkshop(t, "    read: [vault/**]\n    tools: [post]\n    hosts: ['"+server.Listener.Addr().String()+"']\n"+vaultSource)
	require.Error(t, w.command("python3", "-c", "import sys, urllib.request as r; r.urlopen(sys.argv[1])", server.URL).Run())
	assert.Equal(t, []string{"vault"}, w.session.Labels())
	secret := w.output(w.command("cat", "vault/key"))
	w.refuses("post", fmt.Sprintf(`{"text": %q}`, secret), verdict.Deny, verdict.GuardLeak)
	assert.Contains(t, w.decisions(), "escalate http guard:exposure")
}

func TestAnUnconfinedCommandCouldReadAnyFile(t *testing.T) {
	w := newWorkshop(t, "    read: [in/**]\n    tools: [post]\n"+vaultSource, func(c *enforce.Config) { c.Unconfined = true })
	secret := w.output(w.command("cat", "vault/key"))
	w.refuses("post", fmt.Sprintf(`{"text": %q}`, secret), verdict.Deny, verdict.GuardLeak)
}

func TestCommandOutputAndInputAreContent(t *testing.T) {
	w := newWorkshop(t, `    read: [vault/**]
sources: [{label: untrusted, when: 'tool == "exec" && result.contains("safe")'}]`)
	w.output(w.command("date"))
	assert.Empty(t, w.session.Labels())
	advice := w.output(w.command("cat", "vault/key"))
	for _, padding := range []string{"", strings.Repeat("\xff\n", 1<<20)} {
		cmd := w.command("python3")
		cmd.Stdin = strings.NewReader(padding + advice)
		refusal(t, cmd.Run(), verdict.Escalate, verdict.GuardUntrusted)
	}
}

func TestCommandProxy(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }))
	defer server.Close()
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request left") }))
	defer unlisted.Close()
	port := server.Listener.Addr().(*net.TCPAddr).Port
	w := newWorkshop(t, fmt.Sprintf(`    hosts: ["localhost:%d"]
rules: [{id: no-admin, when: 'tool == "http" && args.path == "/admin"', verdict: deny}]`, port))
	assert.Equal(t, "/a\n403\n403\n/direct", w.output(w.command("python3", "-B", "-c", `import http.client, sys, urllib.request as r
for url in f"http://{sys.argv[1]}/a", f"http://{sys.argv[1]}/admin", sys.argv[2]:
    try: print(r.urlopen(url).read().decode())
    except OSError as e: print(e.code)
c = http.client.HTTPConnection(sys.argv[1]); c.request("GET", "/direct"); print(c.getresponse().read().decode())`, fmt.Sprint("localhost:", port), unlisted.URL)))
	assert.Subset(t, w.decisions(), []string{"allow http default", "deny http no-admin", "deny http guard:scope"})
}

func TestWrap(t *testing.T) {
	w := newWorkshop(t, "    read: [in/**]\n")
	cmd := exec.Command("cat", "a.txt", "-")
	cmd.Dir, cmd.Env, cmd.Stdin = filepath.Join(w.root, "in"), os.Environ(), strings.NewReader("!")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	assert.Equal(t, "listed!", w.output(w.Wrap(w.ctx, cmd)))

	cmd.SysProcAttr.Chroot = w.root
	require.ErrorContains(t, w.Wrap(w.ctx, cmd).Run(), "Chroot")
	cmd = exec.Command("cat")
	_, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.ErrorContains(t, w.Wrap(w.ctx, cmd).Run(), "has pipes")
}

func TestGoBuildFetchesOnceAndIsThenWarm(t *testing.T) {
	const module, goMod = "example.com/greet", "module example.com/greet\n"
	var fetched atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetched.Add(1)
		switch strings.TrimPrefix(r.URL.Path, "/"+module+"/@v/v1.0.0") {
		case ".info":
			fmt.Fprint(w, `{"Version": "v1.0.0"}`)
		case ".mod":
			fmt.Fprint(w, goMod)
		case ".zip":
			archive := zip.NewWriter(w)
			for name, text := range map[string]string{"go.mod": goMod, "greet.go": "package greet\nfunc Word() string { return \"hello\" }\n"} {
				f, _ := archive.Create(module + "@v1.0.0/" + name)
				fmt.Fprint(f, text)
			}
			archive.Close()
		default:
			http.NotFound(w, r)
		}
	}))
	defer proxy.Close()
	goRoot, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	t.Setenv("PATH", strings.TrimSpace(string(goRoot))+"/bin:"+os.Getenv("PATH"))
	w := newWorkshop(t, fmt.Sprintf(`    read: ["%s/**"]
    hosts: ["%s"]
    env: [GOPROXY=%s, GOSUMDB=off, GOFLAGS=-mod=mod -modcacherw, GOCACHE=$ROOT/out/build, GOMODCACHE=$ROOT/out/mod]
`, strings.TrimSpace(string(goRoot)), proxy.Listener.Addr(), proxy.URL))
	w.put("out/app/go.mod", "module app\ngo 1.21\nrequire "+module+" v1.0.0\n")
	w.put("out/app/main.go", "package main\nimport \""+module+"\"\nfunc main() { println(greet.Word()) }\n")
	build := func() string {
		cmd := w.command("go", "build", "-v", "-o", "app")
		cmd.Dir = "out/app"
		return w.output(cmd)
	}

	cold := build()
	assert.Contains(t, cold, "downloading "+module)
	assert.Contains(t, cold, "\nruntime\n")
	assert.Equal(t, "hello", w.output(w.command("out/app/app")))
	require.NotZero(t, fetched.Swap(0))

	require.NoError(t, os.Remove(filepath.Join(w.root, "out/app/app")))
	assert.NotContains(t, build(), "runtime")
	assert.FileExists(t, filepath.Join(w.root, "out/app/app"))
	assert.Zero(t, fetched.Load())
	assert.Contains(t, w.decisions(), "allow http default")
}
