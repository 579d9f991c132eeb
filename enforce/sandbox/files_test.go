//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListedFilesWork(t *testing.T) {
	eachMode(t, func(f *fixture) {
		assert.Equal(f, "listed", f.sh(`set -e
			mkdir out/a out/b; cat in/a.txt >out/a/copy; mv out/a/copy out/b/
			chmod 751 out/b/copy; touch -d @1000000 out/b/copy
			echo x >"$HOME/h"; echo x >"$(mktemp)"; head -c1 /dev/urandom >/dev/null
			cat out/b/copy`))
		info, err := os.Stat(f.path("out/b/copy"))
		require.NoError(f, err)
		assert.Equal(f, os.FileMode(0o751), info.Mode())
		assert.EqualValues(f, 1000000, info.ModTime().Unix())
		assert.Empty(f, f.blocks)
	})
}

func TestOtherFilesAreRefusedAndReported(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.put("out/keep", "")
		require.NoError(f, os.Symlink("../other/secret", f.path("out/link")))
		before, _ := os.Stat(f.path("other/secret"))
		assert.Empty(f, f.succeeding(
			"cat /etc/passwd", "cat other/secret", "cat out/link", "cat in/../other/secret", "cat other/none",
			"echo x >in/a.txt", "echo x >in/new", "echo x >new", "rm in/a.txt", "mv in/a.txt out/", "ln in/a.txt out/hard",
			"truncate -s0 in/a.txt",
		))
		assert.Equal(f, "listed", f.get("in/a.txt"))
		_, _ = f.try("chmod 777 in/a.txt out/link; touch -d @1 in/a.txt other/secret")
		listed, _ := os.Stat(f.path("in/a.txt"))
		assert.Equal(f, before.Mode(), listed.Mode())
		assert.WithinDuration(f, before.ModTime(), listed.ModTime(), time.Minute)
		after, _ := os.Stat(f.path("other/secret"))
		assert.Equal(f, before.Mode(), after.Mode())
		assert.Equal(f, before.ModTime(), after.ModTime())
		assert.Subset(f, f.blocks, []Block{
			{Read, "/etc/passwd"}, {Read, f.path("other/secret")}, {Write, f.path("in/a.txt")}, {Write, f.path("in/new")}, {Write, f.path("new")},
		})
		assert.NotContains(f, f.blocks, Block{Read, f.path("other/none")})
	})
}

func TestNoSetUserIDFileComesOut(t *testing.T) {
	eachMode(t, func(f *fixture) {
		_, _ = f.try("touch out/f; chmod 4755 out/f")
		info, err := os.Stat(f.path("out/f"))
		require.NoError(f, err)
		assert.Zero(f, info.Mode()&os.ModeSetuid)
	})
}

func TestPatternsAreNarrowed(t *testing.T) {
	eachMode(t, func(f *fixture) {
		for _, name := range []string{"p/a.csv", "p/a.key", "p/dir.csv/inner", "q/1/pub/x", "q/1/own/x", "w/a.log", "odd [1]/x"} {
			f.put(name, "x")
		}
		require.NoError(f, os.Symlink("../other/secret", f.path("p/link.csv")))
		require.NoError(f, os.Symlink("other", f.path("swapped")))
		f.Read = []string{f.path("p/*.csv"), f.path("q/*/pub/**"), f.path("in"), f.path("swapped/**"), f.path(`odd \[1\]/**`)}
		f.Write = []string{f.path("w/*.log"), f.path("swapped/new/**")}
		inside := []string{"cat p/a.csv", "cat q/1/pub/x", "echo y >>w/a.log", "cat 'odd [1]/x'"}
		assert.Equal(f, inside, f.succeeding(append(inside,
			"cat p/a.key", "cat p/dir.csv/inner", "cat p/link.csv", "cat q/1/own/x", "cat in/a.txt", "cat swapped/secret", "echo y >w/b.sh")...))
		assert.NoDirExists(f, f.path("other/new"))
	})
}

func TestEverythingListed(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.Read = []string{"/**"}
		assert.Equal(f, []string{"cat other/secret", "echo x >out/x", "mktemp"},
			f.succeeding("cat other/secret", "echo x >out/x", "mktemp", "echo x >other/x"))
	}, "kernel", "landlock")
}

func TestHide(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.put("conf/policy.yaml", "the policy")
		f.put(".state/key", "the key")
		require.NoError(f, os.Symlink("conf/policy.yaml", f.path("current.yaml")))
		f.Write, f.Read = []string{f.path("**")}, []string{f.path(".state/key")}
		f.Hide = []string{f.path("current.yaml"), f.path(".state")}
		assert.NotContains(f, f.sh("cat current.yaml conf/policy.yaml .state/key; grep -r the .; true"), "the ")
		assert.Equal(f, []string{"echo x >conf/new"}, f.succeeding(
			"echo x >conf/new", "echo x >conf/policy.yaml", "rm -f conf/policy.yaml", "mv conf/new conf/policy.yaml",
			"mv conf aside", "rm current.yaml", "mv .state aside", "echo x >.state/key", "umount .state"))
		assert.Equal(f, "the policy", f.get("current.yaml"))
		assert.Equal(f, "the key", f.get(".state/key"))
	}, "kernel", "gvisor")
}

func TestHiddenFileInAReadOnlyFolderIsEmpty(t *testing.T) {
	eachMode(t, func(f *fixture) {
		f.Hide = []string{f.path("in/a.txt")}
		assert.Empty(f, f.sh("cat in/a.txt"))
		assert.Equal(f, []Block{{Read, f.path("in/a.txt")}}, f.blocks)
	}, "kernel", "gvisor")
}

func TestGitTakesAHiddenFileForUnchanged(t *testing.T) {
	eachMode(t, func(f *fixture) {
		const git = "git -c user.name=a -c user.email=a@example.com "
		f.put("out/conf/my policy[1].yaml", "the policy\n")
		f.sh("cd out; git init -q; git add -A; " + git + "commit -qm first")
		f.put("out/token", "the token\n")
		f.put("out/.state/key", "the key\n")
		f.Hide = []string{f.path("out/conf/my policy[1].yaml"), f.path("out/token"), f.path("out/.state")}
		assert.Empty(f, f.sh("set -e; cd out; git status --short; git diff; git clean -fd; ! grep -rs 'the ' conf token"))
		assert.Equal(f, "a.txt", f.sh("set -e; cd out; echo a >a.txt; git add -A; "+git+"commit -qam second; git diff --name-only HEAD~"))
	}, "kernel", "gvisor")
}

func TestOrdinaryWorkIsNoBlock(t *testing.T) {
	eachMode(t, func(f *fixture) {
		taken, err := os.MkdirTemp("/tmp", "taken")
		require.NoError(f, err)
		defer os.Remove(taken)
		f.sh(`id; bash -c :; tar cf out/a.tar in; LANG=C.UTF-8 python3 -c ''; mkdir "$1" && echo x >"$1/f"`, taken)
		assert.Empty(f, f.blocks)
	}, "kernel", "gvisor")
}

func TestHideNeedsNamespaces(t *testing.T) {
	f := newFixture(t, modes["landlock"])
	f.Hide = []string{f.path("other/secret")}
	f.sh("true")
	f.Hide = []string{f.path("in/a.txt")}
	_, err := f.try("touch out/ran")
	require.ErrorIs(t, err, ErrUnavailable)
	assert.ErrorContains(t, err, "move it out of that folder")
	assert.NoFileExists(t, f.path("out/ran"))
}

func TestPrivateFoldersDoNotLast(t *testing.T) {
	t.Parallel()
	for _, cfg := range []Config{{}, {noNamespaces: true}, {Kind: GVisor}, {Kind: None}} {
		f := newFixture(t, cfg)
		home := f.sh(`mkdir -p ~/locked/d; touch ~/locked/d/f "$TMPDIR/f"; chmod -R a-w ~/locked; echo ~`)
		assert.NoDirExists(t, home)
		assert.Empty(t, f.sh(`find ~ "$TMPDIR" -mindepth 1`))
	}
}

func TestBadInput(t *testing.T) {
	f := newFixture(t, Config{})
	f.put("other/program", "#!/bin/sh\n")
	for want, change := range map[string]func(*Config, *Command){
		"is no kind":            func(c *Config, _ *Command) { c.Kind = "jail" },
		"limit is negative":     func(c *Config, _ *Command) { c.Limits.Memory = -1 },
		"valid absolute":        func(c *Config, _ *Command) { c.Read = []string{"in/**"} },
		`with no ".."`:          func(c *Config, _ *Command) { c.Read = []string{f.dir + "/in/../**"} },
		"create it first":       func(c *Config, _ *Command) { c.Hide = []string{f.path("out/later")} },
		"is not absolute":       func(_ *Config, c *Command) { c.Path = "sh" },
		"file does not exist":   func(_ *Config, c *Command) { c.Path = "/usr/bin/no-such-program" },
		"list its folder":       func(_ *Config, c *Command) { c.Path = f.path("other/program") },
		"a.txt: permission den": func(_ *Config, c *Command) { c.Path = f.path("in/a.txt") },
		"the working folder":    func(_ *Config, c *Command) { c.Dir = f.path("none") },
		"NUL":                   func(_ *Config, c *Command) { c.Args = []string{"sh", "a\x00b"} },
	} {
		cfg, cmd := f.Config, f.shell("true")
		change(&cfg, &cmd)
		assert.ErrorContains(t, Run(t.Context(), cfg, cmd), want)
	}
}

func TestLimitOfListedFilesFromBothSides(t *testing.T) {
	f := newFixture(t, Config{})
	f.Read, f.Write = []string{f.path("in/*.txt")}, nil
	for i := range maxGrants - 1 {
		require.NoError(t, os.Link(f.path("in/a.txt"), f.path(fmt.Sprint("in/", i, ".txt"))))
	}
	assert.Equal(t, "10000", f.sh("ls in | wc -l"))
	f.put("in/more.txt", "")
	_, err := f.try("true")
	assert.ErrorContains(t, err, "past 10000 listed files")
}
