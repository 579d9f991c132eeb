//go:build linux

package manual_test

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestScripts takes each page through testdata/PAGE.txtar, which holds what the
// page takes for granted, and has these commands besides testscript's own:
//
//	page [-status N] WORDS [OLD NEW]...  run the page's next command in bash, and compare what it prints
//	take WORDS [OLD NEW]...              set $COMMAND to the next command, to run it in the background
//	block LANGUAGE FILE [OLD NEW]...     write the next block of that language to a file
//	await FILE REGEXP [NAME]             wait until the file matches, and set $NAME to the first group
//	call CONFIG TOOL ARGS                call a tool as an MCP client with that configuration
//	databases NAME...                    set each variable to the URL of an empty PostgreSQL database
//	need PROGRAM...                      skip the script without these, except in CI
//
// WORDS must be in the command. Each OLD must be in the text, and becomes NEW.
// In shown output, an ellipsis stands for anything. See setUp for the variables.
func TestScripts(t *testing.T) {
	need(t, "bash")
	bin := t.TempDir()
	build := exec.Command("go", "install", "./cmd/stilegate")
	build.Dir, build.Env = root, append(os.Environ(), "GOBIN="+bin)
	out, err := build.CombinedOutput()
	require.NoError(t, err, string(out))
	_, err = os.ReadDir(filepath.Join(root, "cmd", "stilegate")) // so that go test sees when it changes
	require.NoError(t, err)

	for _, page := range pages(t) {
		name, r := strings.TrimSuffix(filepath.Base(page), ".md"), newReader(blocks(t, page))
		script := filepath.Join("testdata", name+".txtar")
		if _, err := os.Stat(script); err != nil {
			assert.Empty(t, r.unused(), "there is no %s", script)
			continue
		}
		testscript.Run(t, testscript.Params{
			Files: []string{script},
			Setup: func(env *testscript.Env) error {
				t := env.T().(testing.TB)
				t.Cleanup(func() {
					if !t.Failed() && !t.Skipped() {
						assert.Empty(t, r.unused(), "%s leaves these out", script)
					}
				})
				return setUp(env, bin)
			},
			Cmds: map[string]func(*testscript.TestScript, bool, []string){
				"page": r.page, "take": r.take, "block": r.block, "await": await, "call": callTool, "databases": databases, "need": needPrograms,
			},
		})
	}
}

// A command is one line for a shell, and what the page shows below it.
type command struct{ place, text, shown string }

// A reader goes through a page.
type reader struct {
	commands []command
	blocks   []block
}

func newReader(all []block) *reader {
	r := new(reader)
	for _, b := range all {
		if b.language != "console" && b.language != "sh" {
			r.blocks = append(r.blocks, b)
			continue
		}
		for line := range strings.Lines(strings.ReplaceAll(b.text, "\\\n", "")) {
			if text, prompt := strings.CutPrefix(line, "$ "); prompt || b.language == "sh" || len(r.commands) == 0 {
				r.commands = append(r.commands, command{place: b.place, text: strings.TrimSpace(text)})
			} else {
				r.commands[len(r.commands)-1].shown += line
			}
		}
	}
	return r
}

func (r *reader) unused() (all []string) {
	for _, c := range r.commands {
		all = append(all, c.place+": "+c.text)
	}
	for _, b := range r.blocks {
		if b.language != "go" && b.language != "yaml" {
			all = append(all, b.place)
		}
	}
	return all
}

var host = regexp.MustCompile(`\w://(?:[^\s/@]*@)?([^\s/:"']+)`)

func replaced(ts *testscript.TestScript, text string, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			ts.Fatalf("the page has no %q in: %s", pair[0], text)
		}
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	for _, m := range host.FindAllStringSubmatch(text, -1) {
		if m[1] != "127.0.0.1" {
			ts.Fatalf("put a server of the test's own in place of %s", m[1])
		}
	}
	return text
}

func (r *reader) next(ts *testscript.TestScript, args []string) command {
	if len(r.commands) == 0 || !strings.Contains(r.commands[0].text, args[0]) {
		ts.Fatalf("%q is not in the first of: %q", args[0], r.unused())
	}
	c := r.commands[0]
	r.commands, c.text = r.commands[1:], replaced(ts, c.text, args[1:])
	ts.Logf("%s: %s", c.place, c.text)
	return c
}

func (r *reader) take(ts *testscript.TestScript, _ bool, args []string) {
	c := r.next(ts, args)
	if c.shown != "" {
		ts.Fatalf("the output of a command in the background is not compared")
	}
	ts.Setenv("COMMAND", c.text)
}

func (r *reader) page(ts *testscript.TestScript, _ bool, args []string) {
	status, want := "0", "0"
	if args[0] == "-status" {
		want, args = args[1], args[2:]
	}
	c := r.next(ts, args)
	// As on a terminal, the two outputs are one, and variables last.
	err := ts.Exec("bash", "-a", "-o", "pipefail", "-c", "exec 2>&1; trap 'env -0 >$WORK/.env' EXIT\n"+c.text)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = strconv.Itoa(exit.ExitCode())
	} else {
		ts.Check(err)
	}
	if status != want {
		ts.Fatalf("exit status %s, want %s", status, want)
	}
	shown := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(c.shown), "…", ".*") + `$`)
	if c.shown != "" && !shown.MatchString(ts.ReadFile("stdout")) {
		ts.Fatalf("the page shows:\n%s", c.shown)
	}
	for variable := range strings.SplitSeq(ts.ReadFile(".env"), "\x00") {
		if name, value, ok := strings.Cut(variable, "="); ok {
			ts.Setenv(name, value)
		}
	}
}

func (r *reader) block(ts *testscript.TestScript, _ bool, args []string) {
	i := slices.IndexFunc(r.blocks, func(b block) bool { return b.language == args[0] })
	if i < 0 {
		ts.Fatalf("the page has no more %q blocks", args[0])
	}
	text := r.blocks[i].text
	if args[0] == "yaml" {
		text = withName(text)
	}
	r.blocks = slices.Delete(r.blocks, i, i+1)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(replaced(ts, text, args[2:])), 0o600))
}

func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern, deadline := regexp.MustCompile(args[1]), time.Now().Add(time.Minute)
	for {
		text, _ := os.ReadFile(ts.MkAbs(args[0])) // it may not be there yet
		if args[0] == "stdout" {
			text, deadline = []byte(ts.ReadFile("stdout")), time.Time{}
		}
		if m := pattern.FindSubmatch(text); m != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], string(m[1]))
			}
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s in: %s", pattern, bytes.TrimSpace(text))
		}
		time.Sleep(10 * time.Millisecond)
	}
}
