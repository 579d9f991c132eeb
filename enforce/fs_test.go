//go:build unix

package enforce_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/policy"
	"github.com/stilegate/stilegate/verdict"
)

const filePolicy = allowAll + "roles: {clerk: {tools: [post], read: [data/**], write: [out/**]}}\n"

func TestFSIsAnFS(t *testing.T) {
	entries := []string{"data/a.csv", "data/2027/b.csv", "state/secret"}
	for _, src := range []string{allowAll, allowAll + "sources: [{label: files, when: 'tool == \"file.read\"'}]"} {
		d := deskAmong(t, src, entries...)
		require.NoError(t, fstest.TestFS(d.FS(d.ctx), "data/a.csv", "data/2027/b.csv"))
		top, err := d.FS(d.ctx).ReadPath(".")
		require.NoError(t, err)
		assert.Equal(t, "data\n", string(top), "the gate's own files are not listed")
	}
	d := deskAmong(t, filePolicy, entries...)
	data, err := fs.Sub(d.FS(d.ctx), "data")
	require.NoError(t, err)
	require.NoError(t, fstest.TestFS(data, "a.csv", "2027/b.csv"))
}

func TestFSKeepsToTheRole(t *testing.T) {
	d := deskAmong(t, filePolicy, "data/a", "private", "data/up -> ../private", "data/same -> a", "out/away -> ../private", "out/near -> new/b")
	files := d.FS(d.ctx)
	content, err := files.ReadPath(d.config.Root + "/out/../data/same")
	require.NoError(t, err)
	assert.Equal(t, "this is the content of data/a", string(content))

	binary := []byte{0xff, 0, 'a'}
	require.NoError(t, files.WriteFile("out/new/b", []byte("a longer text"), 0o644))
	require.NoError(t, files.WriteFile("./out/near", binary, 0o644))
	content, err = fs.ReadFile(files, "out/new/b")
	require.NoError(t, err)
	assert.Equal(t, binary, content)
	require.ErrorContains(t, files.Remove("out/near"), "symbolic link")
	require.NoError(t, files.Remove("out/new/b"))
	require.NoError(t, files.MkdirAll("out/x/y"))
	assert.DirExists(t, d.config.Root+"/out/x/y")
	_, err = files.Open("out/new/b")
	require.ErrorIs(t, err, fs.ErrNotExist)

	_, readErr := files.Open("data/up")
	for _, err := range []error{readErr, files.WriteFile("out/away", nil, 0o644), files.Remove("data/a"), files.MkdirAll("more")} {
		require.ErrorIs(t, err, fs.ErrPermission)
		_ = refusal(t, err, verdict.Deny, verdict.GuardScope)
	}
	require.NoError(t, syscall.Mkfifo(d.config.Root+"/data/pipe", 0o644))
	_, err = files.Open("data/pipe")
	require.ErrorContains(t, err, "not a regular file")
	_, err = d.FS(t.Context()).Open("data/a")
	_ = refusal(t, err, verdict.Deny, verdict.GuardSession)
}

func TestFSLabelsBeforeTheFirstByte(t *testing.T) {
	d := deskAmong(t, filePolicy+`sources: [{label: pay, when: 'tool == "file.read" && args.path.endsWith("/salaries.csv")'}]`,
		"data/salaries.csv", "data/menu")
	_, err := fs.ReadFile(d.FS(d.ctx), "data/menu")
	require.NoError(t, err)
	assert.Empty(t, d.session.Labels())

	file, err := d.FS(d.ctx).Open("data/salaries.csv")
	require.NoError(t, err)
	defer file.Close()
	d.refuses("post", `{"text": "this is the content of data/salaries.csv"}`, verdict.Deny, verdict.GuardLeak)
	require.NoError(t, os.WriteFile(d.config.Root+"/data/salaries.csv", []byte("what was never labelled"), 0o644))
	content, err := io.ReadAll(file)
	require.NoError(t, err)
	assert.Equal(t, "this is the content of data/salaries.csv", string(content))
}

func TestFSWritesWhatWasJudged(t *testing.T) {
	d := deskAmong(t, filePolicy+`
rules:
  - {id: drafts, when: 'tool == "file.write"', verdict: conditional, conditions: {set: {path: '"out/draft"', content: '"DRAFT " + args.content'}}}`)
	require.NoError(t, d.FS(d.ctx).WriteFile("out/final", []byte("text"), 0o644))
	content, err := os.ReadFile(d.config.Root + "/out/draft")
	require.NoError(t, err)
	assert.Equal(t, "DRAFT text", string(content))
	assert.NoFileExists(t, d.config.Root+"/out/final")
}

func ExampleGate_FS() {
	root, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(root)
	pol, _ := policy.Compile([]byte("{name: reports, default: allow, roles: {writer: {write: [out/**]}}}"))
	gate, err := enforce.Open(context.Background(), enforce.Config{Policy: pol, Root: root, Dir: root + "/.stilegate"})
	if err != nil {
		log.Print(err)
		return
	}
	defer gate.Close()
	ctx, session, _ := gate.Start(context.Background(), enforce.SessionConfig{Agent: "writer-1", Role: "writer"})
	defer session.Close()

	files := gate.FS(ctx)
	fmt.Println(files.WriteFile("out/report.md", []byte("# Report"), 0o644))
	fmt.Println(files.WriteFile("out/../.profile", nil, 0o644))
	// Output:
	// <nil>
	// write out/../.profile: file.write denied (guard:scope): What this writes is outside the scope of role "writer", which may write: out/**.
}

func TestAnApprovalIsForTheBytesThatWereShown(t *testing.T) {
	d := deskAmong(t, "name: test\ndefault: escalate\n")
	held := func(content string) string {
		return refusal(t, d.FS(d.ctx).WriteFile("logo", []byte(content), 0o644), verdict.Escalate, "default").ID
	}
	assert.Equal(t, held("\xff\x01"), held("\xff\x01"))
	assert.NotEqual(t, held("\xff\x01"), held("\xff\x02"))
}

func TestFSJudgesAndWritesAllOfALargeFile(t *testing.T) {
	d := deskAmong(t, allowAll+`rules: [{id: keys, when: 'args.content.endsWith("KEY")', verdict: deny}]`)
	content := bytes.Repeat([]byte("\xffpadding"), 17<<20/8)
	require.NoError(t, d.FS(d.ctx).WriteFile("large", content, 0o644))
	written, err := os.ReadFile(d.config.Root + "/large")
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, written))
	_ = refusal(t, d.FS(d.ctx).WriteFile("large", append(content, "KEY"...), 0o644), verdict.Deny, "keys")
}
