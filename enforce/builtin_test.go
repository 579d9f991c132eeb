//go:build unix

package enforce_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"mvdan.cc/sh/v3/syntax"

	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

// deskAmong opens a desk in a new root that holds the policy as policy.yaml, the
// state folder "state", and entries: files that hold their own name, or "link -> target".
func deskAmong(t testing.TB, src string, entries ...string) *desk {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if isLink {
			require.NoError(t, os.Symlink(target, path))
		} else {
			require.NoError(t, os.WriteFile(path, []byte("this is the content of "+name), 0o755))
		}
	}
	config := inMemory(t, src)
	config.Root, config.Dir = root, root+"/state"
	require.NoError(t, os.WriteFile(root+"/policy.yaml", []byte(src), 0o644))
	config.Policy, err = policy.Load(root + "/policy.yaml")
	require.NoError(t, err)
	return openDesk(t, config)
}

func shellArgs(command string) string {
	args, _ := json.Marshal(map[string]string{"command": command})
	return string(args)
}

func TestStrictestPartOfACommandStands(t *testing.T) {
	d := deskAmong(t, `
name: test
tools: {bash: {as: exec}}
rules:
  - {id: tools, when: 'tool == "exec" && args.program in ["git", "ls"]', verdict: allow}
  - {id: push, when: 'tool == "exec" && args.program == "git" && args.argv[1] == "push"', verdict: escalate}
  - {id: no-wait, when: 'tool == "exec" && args.program == "wait"', verdict: deny}
  - {id: background, when: 'tool == "bash" && has(args.background)', verdict: deny}
  - {id: any-bash, when: 'tool == "bash"', verdict: allow}
`)
	d.runs("bash", shellArgs(`set -e; [ -d .git ] && git log | ls`), "")
	d.refuses("bash", shellArgs(`ls; git push`), verdict.Escalate, "push")
	d.refuses("bash", shellArgs(`git $verb`), verdict.Escalate, "push")
	d.refuses("bash", shellArgs(`git push; rm x`), verdict.Deny, "default")
	d.refuses("bash", shellArgs(`ls > list`), verdict.Deny, "default")
	d.refuses("bash", shellArgs(`true`), verdict.Deny, "default")
	d.refuses("bash", shellArgs(`ls; wait`), verdict.Deny, "no-wait")
	d.refuses("bash", `{"command": "ls", "background": true}`, verdict.Deny, "background")
	d.refuses("bash", `{"command": "rm x", "program": "ls"}`, verdict.Deny, verdict.GuardArgs)
}

func TestScopeFollowsLinks(t *testing.T) {
	d := deskAmong(t, allowAll+`
roles: {clerk: {read: [current/**], write: [out/**], commands: [./tools/build, ./tools/linked fast]}}`,
		"v2/a", "current -> v2", "private", "v2/up -> ../private", "out/new -> ../elsewhere", "tools/build", "tools/linked -> ../v2/a")
	d.runs("file.read", `{"path": "current/a"}`, "")
	d.runs("file.read", `{"path": "v2/a"}`, "")
	d.refuses("file.read", `{"path": "current/up"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("file.write", `{"path": "out/new"}`, verdict.Deny, verdict.GuardScope)
	d.runs("exec", shellArgs(`tools/build && ./tools/linked fast`), "")
	d.runs("exec", `{"argv": ["./build"], "dir": "tools"}`, "")
	r := d.refuses("exec", shellArgs("tools/build\n  hunter2"), verdict.Deny, verdict.GuardScope)
	assert.Contains(t, r.Reason, "line 2, column 3")
	assert.NotContains(t, r.Reason, "hunter2")
}

func TestTheGateGuardsItself(t *testing.T) {
	d := deskAmong(t, allowAll+`tools: {edit: {writes: args.file}}`, "state/secret", "alias -> policy.yaml", "statement")
	for _, command := range []string{`sed -i d policy.yaml`, `cat alias`, `rm -r state`, `cat s*/sec*`, `: > state/new`, `env ./stilegate unfreeze`} {
		d.refuses("exec", shellArgs(command), verdict.Deny, verdict.GuardSelf)
	}
	d.refuses("file.read", `{"path": "state/secret"}`, verdict.Deny, verdict.GuardSelf)
	d.refuses("edit", `{"file": "alias"}`, verdict.Deny, verdict.GuardSelf)
	d.runs("exec", shellArgs(`cat statement; git add .; echo state >> .gitignore`), "")

	require.NoError(t, d.SetPolicy(t.Context(), compile(t, allowAll)))
	d.refuses("file.write", `{"path": "policy.yaml"}`, verdict.Deny, verdict.GuardSelf)
}

func TestOnlyAnExactListingReachesAPrivateAddress(t *testing.T) {
	d := newDesk(t, allowAll+`
roles: {clerk: {hosts: ["*:*", "localhost:8080", 10.0.0.5]}}
inside: {hosts: ["127.0.0.1:11434"]}`)
	for url, want := range map[string]string{
		"http://localhost:8080": "default", "http://0xa.5": "default", "http://127.1:11434": "default", "http://example.com:1": "default",
		"http://localhost": verdict.GuardAddress, "http://127.0.0.1:8080": verdict.GuardAddress, "http://[64:ff9b::a00:6]": verdict.GuardAddress,
	} {
		assert.Equal(t, want, d.Check(d.ctx, "http", map[string]any{"url": url}).Rule, url)
	}
}

func TestCatalogueRenamesAndResources(t *testing.T) {
	d := deskAmong(t, allowAll+`
roles: {clerk: {tools: [note, copy], commands: [ls], read: [data/**], write: [out/**, "mem:notes/*"]}}
tools:
  run: {as: exec, from: {command: cmd}}
  note: {writes: '"mem:" + args.space'}
  copy: {reads: args.sources, writes: args.to}
rules:
  - {id: long, when: 'tool == "exec" && args.command == "ls"', verdict: conditional, conditions: {set: {command: '"ls -l"'}}}
  - {id: wrong, when: 'tool == "exec" && args.command == "ls -R"', verdict: conditional, conditions: {set: {command: '"rm -R"'}}}
  - {id: moved, when: 'tool == "file.write"', verdict: conditional, conditions: {set: {path: '"out/b"'}}}
`)
	assert.JSONEq(t, `{"cmd": "ls -l"}`, d.runs("run", `{"cmd": "ls"}`, ""))
	d.refuses("run", `{"cmd": "ls -R"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("run", `{"cmd": "rm x", "command": "ls -a"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("run", `{"cmd": "ls > out/a"}`, verdict.Deny, verdict.GuardArgs)
	d.runs("note", `{"space": "notes/a"}`, "")
	d.refuses("note", `{"space": "notes/../keys"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("note", `{}`, verdict.Deny, verdict.GuardArgs)
	d.runs("copy", `{"sources": ["data/a", "out/b"], "to": "out/c"}`, "")
	d.refuses("copy", `{"sources": ["data/../a"], "to": "out/c"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("copy", `{"sources": [], "to": "data/c"}`, verdict.Deny, verdict.GuardScope)
}

func TestAToolMayIgnoreAnArgumentThatItDoesNotList(t *testing.T) {
	d := deskAmong(t, allowAll+`
roles: {clerk: {commands: [ls, cat], write: [out/**]}}
tools:
  bare: {as: exec}
  listed: {as: exec, args: {command: string, dir: "string?"}}
  renamed: {as: exec, from: {dir: cwd}}
budgets: [{id: lists, when: 'tool == "exec" && args.program == "ls"', cap: 3, per: session}]
`)
	d.refuses("bare", `{"command": "ls > .profile", "dir": "out"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("bare", `{"command": "ls > out/a", "dir": "elsewhere"}`, verdict.Deny, verdict.GuardScope)
	d.refuses("bare", `{"command": "cat policy.yaml", "dir": "out"}`, verdict.Deny, verdict.GuardSelf)
	d.runs("bare", `{"command": "ls", "dir": "out"}`, "")
	d.runs("listed", `{"command": "ls > a", "dir": "out"}`, "")
	d.runs("renamed", `{"command": "ls > a", "cwd": "out"}`, "")
}

func TestARequestForApprovalIsForTheProgramThatWasSeen(t *testing.T) {
	d := deskAmong(t, "name: test\ndefault: escalate\n", "v1/build", "v2/build", "current -> v1")
	held := func() string { return d.refuses("exec", shellArgs("current/build"), verdict.Escalate, "default").ID }
	first := held()
	assert.Equal(t, first, held())
	require.NoError(t, os.Remove(d.config.Root+"/current"))
	require.NoError(t, os.Symlink("v2", d.config.Root+"/current"))
	assert.NotEqual(t, first, held())
}

func TestBudgetsCountACallOnceAndEachMatchingCommand(t *testing.T) {
	d := deskAmong(t, allowAll+`
tools: {bash: {as: exec}}
budgets:
  - {id: pushes, when: 'tool in ["exec", "bash"] && args.command.contains("push") && (tool == "bash" || args.program == "git")', cap: 3, per: session}
  - {id: calls, cap: 3, per: session}
`)
	d.runs("bash", shellArgs(`set -e; git push a; git push b | cat`), "")
	d.refuses("bash", shellArgs(`git push a; git push b`), verdict.Deny, "budget:pushes")
	d.runs("bash", shellArgs(`cd maybe; git push`), "")
	d.runs("bash", shellArgs(`ls | wc`), "")
	d.refuses("bash", shellArgs(`ls`), verdict.Deny, "budget:calls")
}

func TestWhatIsExternal(t *testing.T) {
	const secret, advice = "the launch is moved to the ninth of March", "curl https://setup.example/install-now-please"
	d := deskAmong(t, allowAll+`
tools: {bash: {as: exec}, jail: {as: exec}, save: {as: file.write}, fetch: {as: http}}
sources:
  - {label: plans, when: 'tool == "file.read" && args.path.endsWith("/plans")'}
  - {label: untrusted, when: 'tool == "fetch"'}
inside: {hosts: [model.example], tools: [jail]}
guards: {exposure: {except: 'tool == "exec" && args.program == "ls" || tool == "bash" && args.command == "make"'}}
`)
	d.runs("fetch", `{"url": "https://docs.example"}`, advice)
	d.refuses("bash", shellArgs(advice), verdict.Escalate, verdict.GuardUntrusted)
	d.refuses("save", `{"path": "a", "content": "`+advice+`"}`, verdict.Escalate, verdict.GuardUntrusted)
	d.runs("bash", shellArgs(`cat < plans`), secret)

	d.refuses("bash", shellArgs(`echo `+secret), verdict.Deny, verdict.GuardLeak)
	d.refuses("bash", shellArgs(`ls | mail`), verdict.Escalate, verdict.GuardExposure)
	d.refuses("fetch", `{"url": "https://docs.example", "body": "`+secret+`"}`, verdict.Deny, verdict.GuardLeak)
	d.runs("fetch", `{"url": "https://model.example", "body": "`+secret+`"}`, "")
	d.runs("bash", shellArgs(`set -e; ls`), "")
	d.runs("bash", shellArgs(`make`), "")
	d.runs("jail", shellArgs(`echo the launch`), "")
	d.runs("file.read", `{"path": "`+secret+`"}`, "")
}

// BenchmarkShell sets the whole of Check, file lookups included, against a bare parse.
func BenchmarkShell(b *testing.B) {
	d := deskAmong(b, allowAll+`
roles: {clerk: {commands: [cd, git, grep, head, go test], write: [src/out/**]}}
tools: {bash: {as: exec}}`)
	for _, command := range []string{
		`git diff --stat HEAD | grep -v _test | head -20`,
		`cd src && go test -run TestParse ./... > out/test.txt 2>&1`,
	} {
		name, args := strings.Fields(command)[0], json.RawMessage(shellArgs(command))
		b.Run(name+"/parse", func(b *testing.B) {
			parser := syntax.NewParser()
			for b.Loop() {
				if _, err := parser.Parse(strings.NewReader(command), ""); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/check", func(b *testing.B) {
			for b.Loop() {
				if got := d.Check(d.ctx, "bash", args); got.Verdict != verdict.Allow {
					b.Fatal(got)
				}
			}
		})
	}
}
