package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce"
	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/policy"
)

// inAProject returns a rig whose policy and state lie in a folder of its project.
func inAProject(t *testing.T, folder, rules string, files ...string) *rig {
	r := &rig{T: t, dir: t.TempDir()}
	path := filepath.Join(folder, "stilegate.yaml")
	for _, name := range files {
		r.write(name, "text of "+name)
	}
	r.write(path, "name: test\ndefault: allow\n"+rules)
	pol, err := policy.Load(filepath.Join(r.dir, path))
	require.NoError(t, err)
	r.gate, err = enforce.Open(t.Context(), enforce.Config{Policy: pol, Root: r.dir, Dir: filepath.Join(r.dir, folder, ".stilegate"), Buffered: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.gate.Close()) })
	r.ctx, r.session = r.start("first")
	return r
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	require.NoError(r, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
}

// files puts the real file server behind the gateway, started in the project.
func (r *rig) files(served ...string) agent {
	server := npm(r.T, "mcp-server-filesystem", served...)
	server.Dir = r.dir
	return r.front(server).connect(current, nil)
}

func TestTheFileServerInTheGatesOwnFolder(t *testing.T) {
	t.Parallel()
	const composed, decomposed = "ops/priv\u00e9", "ops/prive\u0301"
	for _, folder := range []string{".", composed} {
		r, other := inAProject(t, folder, "", "src/a.txt"), t.TempDir()
		a := r.files(".", other)
		for _, tool := range []string{"list_directory", "list_directory_with_sizes", "directory_tree", "get_file_info", "create_directory"} {
			a.runs(tool, `{"path": "."}`)
		}
		assert.Contains(t, a.runs("search_files", `{"path": ".", "pattern": "**"}`), "a.txt")
		a.runs("move_file", `{"source": "src", "destination": "lib"}`)
		assert.Equal(t, "text of src/a.txt", a.runs("read_text_file", `{"path": "lib/a.txt"}`))

		above := []string{".", r.dir, "lib/.."}
		if folder != "." {
			above = append(above, "ops", composed, decomposed)
			assert.Contains(t, a.fails("read_text_file", `{"path": "`+decomposed+`/.stilegate/secret"}`), "guard:self")
			require.NoError(t, os.Symlink(composed+"/.stilegate", r.dir+"/cl\u00e9"))
			assert.Contains(t, a.fails("read_text_file", "{\"path\": \"cle\u0301/secret\"}"), "guard:self")
		}
		for i, source := range above {
			assert.Contains(t, a.fails("move_file", fmt.Sprintf(`{"source": %q, "destination": "%s/%d"}`, source, other, i)), "guard:self", source)
		}
		assert.FileExists(t, filepath.Join(r.dir, folder, ".stilegate/secret"))
	}
}

func TestWhichToolsTakeAWholeFolder(t *testing.T) {
	r, s := inAProject(t, "ops", "", "new/a"), newShop(current)
	t.Chdir(r.dir)
	calls := []struct {
		tool, args string
		refused    bool
	}{
		{"delete_directory", `{"path": "ops"}`, true}, {"moveFile", `{"from": "ops", "to": "x"}`, true}, {"fs.rm", `{"targets": ["a", "ops/"]}`, true},
		{"zip_files", `{"input": ".", "output": "a.zip"}`, true}, {"relocate", `{"source": "ops", "destination": "x"}`, true},
		{"manage", `{"action": "rename", "path": "ops", "name": "x"}`, true}, {"search_file_contents", `{"path": ".", "query": "3"}`, true},
		{"grep", `{"pattern": "3"}`, true}, {"grep", `{"pattern": "3", "cwd": "."}`, true}, {"grep_search", `{"query": "3"}`, true},
		{"search_file_contents", `{"query": "3"}`, true}, {"copy_file", `{"source": "new/stilegate.yaml", "destination": "ops"}`, true},
		{"copy_file", `{"source": "new", "destination": "ops"}`, true}, {"delete_directory", `{"output_dir": "."}`, true},

		{"grep", `{"pattern": ".", "path": "src"}`, false}, {"delete_directory", `{"path": "opsx"}`, false}, {"git_status", `{"repo_path": "."}`, false},
		{"git_rm", `{"repo_path": ".", "files": ["a"], "note": ""}`, false}, {"rename_symbol", `{"path": ".", "name": "ops"}`, false},
		{"delete_cookie", `{"path": "/"}`, false}, {"manage", `{"action": "list", "path": "ops"}`, false},
		{"copy_file", `{"source": "new/a", "destination": "ops"}`, false}, {"moveFile", `{"from": "new/a", "to": "."}`, false},
		{"upload_file", `{"local_path": "new/a", "remote_path": "/"}`, false}, {"unpack", `{"source": "a.zip", "destination": "."}`, false},
		{"confluence_search_content", `{"query": "3"}`, false}, {"grep_logs", `{"pattern": "3"}`, false}, {"semgrep_findings", `{}`, false},
		{"grep", `{"pattern": "3", "path": "new", "cwd": "."}`, false},
	}
	for _, c := range calls {
		s.tool(c.tool, func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult { return text("ran") })
	}
	mcp.Protect(s.Server, r.gate, nil)
	a := s.connect(r.ctx, t, nil)
	for _, c := range calls {
		result, err := a.CallTool(t.Context(), &sdk.CallToolParams{Name: c.tool, Arguments: json.RawMessage(c.args)})
		require.NoError(t, err)
		assert.Regexp(t, map[bool]string{true: "guard:self", false: "^ran$"}[c.refused], textOf(result), c)
	}
}

func TestRelativePathsStartWhereTheFileServerStartsThem(t *testing.T) {
	t.Parallel()
	r := inAProject(t, ".", `
roles: {clerk: {tools: ["*"], read: [data/public/**], write: [data/out/**]}}
tools:
  read_text_file: {reads: args.path}
  read_multiple_files: {reads: args.paths}
  write_file: {writes: args.path}
  read_file: {as: file.read}
rules:
  - {id: no-drafts, when: tool == "read_text_file" && args.path.startsWith("public/draft"), verdict: deny}
  - {id: private, when: "tool == 'file.read' && args.path.endsWith('/priv\u00e9')", verdict: deny}
`, "data/public/a", "data/public/draft", "data/public/priv\u00e9", "data/closed", "data/out/old")
	a := r.files("data", t.TempDir())
	for _, tool := range []string{"read_text_file", "read_file"} {
		assert.Equal(t, "text of data/public/a", a.runs(tool, `{"path": "public/a"}`))
		for _, path := range []string{"closed", "public/../closed", "data/public/a", "~/public/a"} {
			assert.Contains(t, a.fails(tool, `{"path": "`+path+`"}`), "guard:scope", path)
		}
	}
	assert.Contains(t, a.runs("read_multiple_files", `{"paths": ["./public/a", "out/old"]}`), "text of data/out/old")
	a.runs("write_file", `{"path": "out/new", "content": "out/new"}`)
	assert.Equal(t, "out/new", a.runs("read_text_file", `{"path": "out/new"}`))
	assert.Contains(t, a.fails("read_text_file", `{"path": "public/draft"}`), "denied", "a rule on the path as it is given still holds")
	for _, from := range []string{"", r.dir + "/data/"} {
		assert.Contains(t, a.fails("read_file", `{"path": "`+from+"public/prive\u0301"+`"}`), "(private)")
	}
}

func TestTheFileThatIsJudgedIsTheOneThatIsOpened(t *testing.T) {
	t.Parallel()
	r := inAProject(t, ".", `
tools: {read_file: {as: file.read}, write_file: {as: file.write}}
rules: [{id: locked, when: tool == "file.write" && args.path.contains("/data/locked/"), verdict: deny}]
sources: [{label: customer, when: tool == "file.read" && args.path.contains("/data/customers/")}]
`, "data/locked/a", "data/customers/ada", "more/b")
	a := r.files("data", "more")
	assert.Contains(t, a.fails("write_file", `{"path": "locked/a", "content": "x"}`), "(locked)")
	assert.Contains(t, a.fails("write_file", `{"path": "'/../locked/a", "content": "x"}`), "absolute", "servers differ on quotes")
	assert.Equal(t, "text of data/customers/ada", a.runs("read_file", `{"path": "customers/ada"}`))
	assert.Equal(t, []string{"customer"}, r.session.Labels())
}

func TestARelativePathIsNotGuessedWrong(t *testing.T) {
	t.Parallel()
	r := inAProject(t, ".", `
roles: {clerk: {tools: ["*"], write: [data/out/**, more/**]}}
tools: {write_file: {writes: args.path}}
`, "data/out/a", "more/out/b", "out/c")
	a := r.files("data", "more")
	assert.Contains(t, a.fails("write_file", `{"path": "out/b", "content": "x"}`), "absolute", "it is only in the second folder")
	assert.NoFileExists(t, r.dir+"/data/out/b")
	assert.Contains(t, a.fails("write_file", `{"path": "d", "content": "x"}`), "absolute", "it is only in scope from the second")
	a.runs("write_file", `{"path": "out/c", "content": "x"}`)
	assert.FileExists(t, r.dir+"/data/out/c")
}
