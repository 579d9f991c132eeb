//go:build linux

package manual_test

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/stilegate/stilegate/enforce/mcp"
	"github.com/stilegate/stilegate/internal/pgtest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"npx": fileServer}) }

// fileServer plays the MCP server that the pages start through npx. Its last
// argument is its folder.
func fileServer() {
	description, err := os.ReadFile(filepath.Join(os.Args[len(os.Args)-1], "description"))
	if err == nil {
		err = mcpServer("read_text_file", string(description)).Run(context.Background(), &sdk.StdioTransport{})
	}
	if err != nil {
		log.Fatal(err)
	}
}

// setUp gives a script the program, the go command's settings, the checkout as
// $ROOT, and a server at $SERVER. That has an MCP server at /mcp, and writes what
// is posted to any other path to the file of that name.
func setUp(env *testscript.Env, bin string) error {
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "GOENV", "GOPROXY", "GOSUMDB"}
	settings, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		return err
	}
	for i, name := range names {
		env.Setenv(name, strings.Split(string(settings), "\n")[i])
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", shopOnHTTP())
	mux.HandleFunc("/{file}", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := os.WriteFile(filepath.Join(env.WorkDir, filepath.Base(r.URL.Path)), body, 0o600); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	server := httptest.NewServer(mux)
	env.Defer(server.Close)
	env.Values["T"] = env.T()
	env.Setenv("SERVER", server.URL)
	env.Setenv("ROOT", root)
	env.Setenv("GOBIN", bin)
	env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
	return nil
}

// databases sets each variable to the URL of an empty database.
func databases(ts *testscript.TestScript, _ bool, names []string) {
	server := pgtest.Server(ts.Value("T").(testing.TB))
	for _, name := range names {
		url, err := server.Database()
		ts.Check(err)
		ts.Setenv(name, url)
	}
}

func callTool(ts *testscript.TestScript, _ bool, args []string) {
	servers, err := mcp.LoadServers(ts.MkAbs(args[0]))
	ts.Check(err)
	cmd := exec.Command("env", append([]string{servers[0].Command}, servers[0].Args...)...) // env looks on the script's PATH
	cmd.Dir, cmd.Env, cmd.Stderr = ts.MkAbs("."), []string{"PATH=" + ts.Getenv("PATH")}, ts.Stderr()
	for name, value := range servers[0].Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	client, err := sdk.NewClient(&sdk.Implementation{Name: "client"}, nil).Connect(context.Background(), &sdk.CommandTransport{Command: cmd}, nil)
	ts.Check(err)
	defer client.Close()
	result, err := client.CallTool(context.Background(), &sdk.CallToolParams{Name: args[1], Arguments: json.RawMessage(args[2])})
	ts.Check(err)
	ts.Check(json.NewEncoder(ts.Stdout()).Encode(result))
}

func needPrograms(ts *testscript.TestScript, _ bool, programs []string) {
	need(ts.Value("T").(testing.TB), programs...)
}
