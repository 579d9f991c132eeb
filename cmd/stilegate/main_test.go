package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"stilegate": main}) }

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/script",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus, "capture": capture, "resave": resave},
	})
}

// wantStatus is the script command "status N PROGRAM ARG…".
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// capture is the script command "capture NAME REGEXP", which sets a variable to
// the first group in the last command's output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// resave is the script command "resave FROM TO", which copies text as Windows
// PowerShell may: as UTF-16, with spaces and CRLF at the ends of lines.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(ts.ReadFile(args[0]), "\n", " \r\n"))
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o600))
}

func TestTheLimitOfAFile(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(name, make([]byte, 2049), 0o600))
	content, err := readText(t.Context(), name, 2049)
	require.NoError(t, err)
	assert.Equal(t, append(make([]byte, 2049), '\n'), content)
	_, err = readText(t.Context(), name, 2048)
	assert.ErrorContains(t, err, "longer than 2 KiB")
}

// TestCases runs small policies on calls with model-labelled verdicts.
func TestCases(t *testing.T) {
	dirs, err := filepath.Glob("testdata/cases/*")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		require.NoError(t, err)
		calls, err := os.ReadFile(filepath.Join(dir, "calls.jsonl"))
		require.NoError(t, err)
		for name, flags := range map[string][]string{"dry": nil, "state": {"--state", "state"}} {
			t.Run(filepath.Base(dir)+"/"+name, func(t *testing.T) {
				cmd := exec.Command("stilegate", append([]string{"eval", "--policy", dir + "/policy.yaml", dir + "/calls.jsonl"}, flags...)...)
				var problems strings.Builder
				cmd.Dir, cmd.Stderr = t.TempDir(), &problems
				out, err := cmd.Output()
				require.NoError(t, err, problems.String())
				assert.Equal(t, strings.Count(string(calls), `"want"`), strings.Count(string(out), "\n"))
			})
		}
	}
}

// An evalPipe converses with a running "stilegate eval --state".
type evalPipe struct {
	*exec.Cmd
	ask func(line string) (answer string, err error)
}

func startEval(t *testing.T, dir string) evalPipe {
	cmd := exec.Command("stilegate", "eval", "--state", "state")
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	answers := bufio.NewReader(out)
	return evalPipe{cmd, func(line string) (string, error) {
		if _, err := fmt.Fprintln(in, line); err != nil {
			return "", err
		}
		return answers.ReadString('\n')
	}}
}

func run(t *testing.T, dir string, args ...string) string {
	cmd := exec.Command("stilegate", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	return string(out)
}
