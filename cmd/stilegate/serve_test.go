//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServe(t *testing.T) {
	dir, alerts := t.TempDir(), make(chan string, 8)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	}))
	defer hook.Close()
	const rules = "name: p\ndefault: allow\nrules: [{id: never, when: tool == 'erase', verdict: deny, severity: high}]\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stilegate.yaml"), []byte(rules), 0o600))
	secret := strings.TrimSpace(run(t, dir, "credential", "make", "--agent", "ada"))

	cmd := exec.CommandContext(t.Context(), "stilegate", "serve", "--listen", "127.0.0.1:0", "--buffered")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "STILEGATE_WEBHOOK="+hook.URL, "STILEGATE_WEBHOOK_SECRET=0123456789abcdef", "STILEGATE_SLACK_WEBHOOK=")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	first, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	decide := func() string {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.Fields(first)[2]+"/v1/decisions", strings.NewReader(`{"tool": "erase"}`))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+secret)
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.Contains(t, decide(), `"rule":"never"`)
	id := strings.Fields(strings.Split(run(t, dir, "credential", "list"), "\n")[1])[0]
	run(t, dir, "credential", "revoke", id)
	assert.Contains(t, decide(), "revoked")

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	require.NotEmpty(t, alerts)
	assert.Contains(t, <-alerts, `"rule":"never"`)
	assert.Contains(t, run(t, dir, "audit", "show"), "never")
	run(t, dir, "audit", "verify")
}
