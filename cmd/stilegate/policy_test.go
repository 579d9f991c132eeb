package main

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
)

func TestVersionsFromDraftToRollback(t *testing.T) {
	dir, head := t.TempDir(), "name: desk\ndefault: allow\nquorum: 2\npeople:\n"
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for i, name := range []string{"author", "risk", "audit"} {
		public, private, _ := ed25519.GenerateKey(nil)
		block, err := ssh.MarshalPrivateKey(private, "")
		require.NoError(t, err)
		write(name, string(pem.EncodeToMemory(block)))
		key, err := ssh.NewPublicKey(public)
		require.NoError(t, err)
		head += fmt.Sprintf("  - {name: %s, line: %d, key: %s}\n", name, i+1, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
	}
	do := func(status int, want, args string) {
		t.Helper()
		cmd := exec.Command("stilegate", append(strings.Fields(args), "--state", "state")...)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()
		require.Equal(t, status, cmd.ProcessState.ExitCode(), string(out))
		require.Regexp(t, want, string(out))
	}
	write("stilegate.yaml", head)
	write("failing.yaml", head+"tests: [{tool: pay, want: deny}]\n")
	write("next.yaml", head+"rules: [{id: no-pay, when: tool == 'pay', verdict: deny}]\n")
	write("pay.jsonl", `{"tool": "pay"}`)

	do(1, "tests fail", "policy draft --policy failing.yaml --key author")
	do(0, "version 1 .* needs signatures in 2", "policy draft --key author")
	do(2, "author wrote version 1", "policy sign 1 --key author")
	do(0, "needs", "policy sign 1 --key risk")
	do(1, "still needs", "policy promote 1")
	do(0, "ready", "policy sign 1 --key audit")
	require.NoError(t, os.Remove(filepath.Join(dir, "stilegate.yaml")))
	do(2, "stilegate.yaml", "budget")
	do(0, "is active", "policy promote 1")
	do(0, "BUDGET", "budget")
	do(0, "replayed 0 calls under desk", "replay")
	do(0, "ROLE", "review")
	do(0, "^$", "eval")
	do(2, "stilegate.yaml", "replay --policy stilegate.yaml")
	write("stilegate.yaml", head)

	do(0, "version 2 .* a turn as the shadow", "policy draft --policy next.yaml --key author")
	do(0, "is shadow", "policy shadow 2 --key author")
	do(0, `"verdict":"allow"`, "eval pay.jsonl")
	do(0, `(?s)1 call judged, 1 otherwise.*pay +allow +default +deny +no-pay`, "policy show shadow")
	do(0, "is draft", "policy shadow --stop --key risk")
	do(0, "id: no-pay", "policy show 2 --source")
	running := startEval(t, dir)
	verdict := func() string {
		answer, err := running.ask(`{"tool": "pay"}`)
		require.NoError(t, err)
		return answer
	}
	assert.Contains(t, verdict(), `"verdict":"allow"`)
	do(0, `(?s)replayed 2 calls.*no-pay: allow becomes deny, 2 calls.*needs`, "policy sign 2 --key risk")
	do(0, "ready", "policy sign 2 --key audit")
	do(0, "is active", "policy promote 2")
	assert.Contains(t, verdict(), "no-pay")
	require.NoError(t, running.Process.Kill())
	require.Error(t, running.Wait())
	do(2, "only a promotion", "eval pay.jsonl")
	do(0, "no-pay", "eval --policy= pay.jsonl")

	do(1, "still needs", "policy rollback --key risk")
	do(0, "version 1 .* is active", "policy rollback --key audit")
	do(0, `(?s)2 .*retired.*1 .*active +author +risk \(line 2\), audit`, "policy list")
	do(2, "no such version", "policy show 7")
	do(0, "", "audit verify")
}

func TestAlertsOfOtherCommandsAreDelivered(t *testing.T) {
	dir, posted := t.TempDir(), make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	defer server.Close()
	require.NoError(t, os.Mkdir(filepath.Join(dir, defaultState), 0o700))
	run(t, dir, "freeze", "--agent", "robot-7", "--reason", "left its zone\x1b[2J")
	assert.Regexp(t, `critical +freeze +1 +robot-7 .*left its zone\\x1b`, run(t, dir, "alerts"))

	cmd := exec.Command("stilegate", "alerts", "deliver")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "STILEGATE_WEBHOOK=", "STILEGATE_SLACK_WEBHOOK="+server.URL)
	require.NoError(t, cmd.Start())
	select {
	case body := <-posted:
		assert.Contains(t, body, "left its zone")
	case <-time.After(30 * time.Second):
		t.Error("nothing was posted")
	}
	require.NoError(t, cmd.Process.Kill())
	require.Error(t, cmd.Wait())
}
