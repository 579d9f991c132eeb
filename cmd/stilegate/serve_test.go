//go:build unix

package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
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

	unfollowed := exec.CommandContext(t.Context(), "stilegate", "serve", "--follow")
	unfollowed.Dir = dir
	complaint, err := unfollowed.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(complaint), "--follow needs an active version")

	secure := httptest.NewTLSServer(nil) // for its certificate
	defer secure.Close()
	shop := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server {
		return sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	}, nil))
	defer shop.Close()
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"mcp.json": []byte(`{"mcpServers": {"shop": {"url": "` + shop.URL + `"}}}`),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}

	cmd := exec.CommandContext(t.Context(), "stilegate", "serve", "--listen", "127.0.0.1:0", "--buffered",
		"--tls-cert", "cert.pem", "--tls-key", "key.pem", "--servers", "mcp.json")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "STILEGATE_WEBHOOK="+hook.URL, "STILEGATE_WEBHOOK_SECRET=0123456789abcdef", "STILEGATE_SLACK_WEBHOOK=")
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	first, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	decide := func(call string) string {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, strings.Fields(first)[2]+"/v1/decisions", strings.NewReader(call))
		require.NoError(t, err)
		req.Header.Set("Authorization", "Bearer "+secret)
		resp, err := secure.Client().Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.Contains(t, decide(`{"tool": "erase"}`), `"rule":"never"`)
	for name, rule := range map[string]string{"key.pem": "guard:self", "mcp.json": "guard:self", "cert.pem": "default"} {
		assert.Contains(t, decide(`{"tool": "file.read", "args": {"path": "`+name+`"}}`), `"rule":"`+rule+`"`)
	}
	id := strings.Fields(strings.Split(run(t, dir, "credential", "list"), "\n")[1])[0]
	run(t, dir, "credential", "revoke", id)
	assert.Contains(t, decide(`{"tool": "erase"}`), "revoked")

	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, cmd.Wait())
	close(alerts)
	var delivered string
	for alert := range alerts {
		delivered += alert
	}
	assert.Contains(t, delivered, `"rule":"never"`)
	assert.Contains(t, run(t, dir, "audit", "show"), "never")
	run(t, dir, "audit", "verify")
}
