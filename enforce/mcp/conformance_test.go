package mcp_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stilegate/stilegate/enforce/mcp"
)

// refusedOnPurpose lists the scenarios that docs/mcp.md explains.
var refusedOnPurpose = map[string][]string{
	current: {"input-required-result-basic-list-roots", "input-required-result-multiple-input-requests"},
	earlier: {"server-sse-polling"},
}

// TestConformance runs the protocol's suite on the SDK's server, alone and behind the gateway.
func TestConformance(t *testing.T) {
	t.Parallel()
	npm(t, "conformance")
	program := filepath.Join(t.TempDir(), "server")
	out, err := exec.Command("go", "build", "-o", program, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server").CombinedOutput()
	require.NoError(t, err, string(out))
	for _, revision := range []string{current, earlier} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			alone := conform(t, serveProgram(t, program, revision), revision)
			upstream := mcp.Server{Name: "suite", URL: serveProgram(t, program, revision)}
			if revision == current {
				upstream = mcp.Server{Name: "suite", Command: program}
			}
			behind := conform(t, newRig(t, "").front(upstream).url(), revision)
			lost, passed := map[string]bool{}, 0
			for c, verdict := range alone {
				if verdict.Status != "SUCCESS" {
					continue
				}
				if passed++; behind[c].Status != "SUCCESS" {
					t.Log(c, behind[c])
					lost[c.scenario] = true
				}
			}
			t.Logf("%d checks pass without the gateway", passed)
			assert.Greater(t, passed, 40)
			assert.Equal(t, refusedOnPurpose[revision], slices.Sorted(maps.Keys(lost)))
		})
	}
}

func serveProgram(t *testing.T, program, revision string) (url string) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())
	server := exec.CommandContext(t.Context(), program, "-http", address, fmt.Sprint("-stateless=", revision == current))
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, patient, often)
	return "http://" + address
}

type (
	check        struct{ scenario, id string }
	checkVerdict struct{ ID, Status, ErrorMessage string }
)

var scenarioFolder = regexp.MustCompile(`^server-(.*)-\d{4}-\d\d-\d\dT`)

// conform returns the worst verdict of each check that the revision requires.
func conform(t *testing.T, url, revision string) map[check]checkVerdict {
	dir := t.TempDir()
	suite := npm(t, "conformance", "server", "--url", url, "--requirements", revision, "--output-dir", dir)
	out, _ := exec.Command(suite.Command, suite.Args...).CombinedOutput() // it fails if any check does
	files, err := filepath.Glob(dir + "/*/checks.json")
	require.NoError(t, err)
	require.NotEmpty(t, files, string(out))
	all := map[check]checkVerdict{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var verdicts []checkVerdict
		require.NoError(t, json.Unmarshal(text, &verdicts))
		for _, v := range verdicts {
			c := check{scenarioFolder.FindStringSubmatch(filepath.Base(filepath.Dir(file)))[1], v.ID}
			if before := all[c].Status; v.Status != "INFO" && (before == "" || before == "SUCCESS") {
				all[c] = v
			}
		}
	}
	return all
}
