package mcp

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const serversFile = `{
  "theme": "dark", // the client's own
  "mcpServers": {
    "files": {"command": "npx", "args": ["-y", "${HOME_OF_DATA}", 8080], "cwd": "${NOT_SET:-/srv}", "env": {"DEBUG": true, "COST": "$5"}},
    "remote": {"type": "SSE", "url": "https://example.com/sse", "headers": {"X-Key": "${env:HOME_OF_DATA}"}, "autoApprove": []},
    "off": {"command": "${NOT_SET}", "disabled": true},
  }
} // the end`

func TestServersFile(t *testing.T) {
	t.Setenv("HOME_OF_DATA", "/data")
	none := map[string]string{}
	want := []Server{
		{Name: "files", Command: "npx", Args: []string{"-y", "/data", "8080"}, Dir: "/srv", Env: map[string]string{"DEBUG": "true", "COST": "$5"}, Headers: none},
		{Name: "remote", URL: "https://example.com/sse", SSE: true, Env: none, Headers: map[string]string{"X-Key": "/data"}},
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(serversFile)
	require.NoError(t, err)
	for _, text := range []string{
		serversFile, "\ufeff" + serversFile, wide, strings.ReplaceAll(serversFile, "\n", "\r\n"),
		strings.Replace(serversFile, "mcpServers", "servers", 1), strings.Replace(serversFile, `"command"`, `"Command"`, 1),
	} {
		got, err := parseServers([]byte(text))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestBadServersFile(t *testing.T) {
	for text, want := range map[string]string{
		``: "it is empty",
		`{"mcpServers": {"a": {"command": "x", "envFile": ".env"}}}`:            "envFile",
		`{"mcpServers": {"a": {"url": "http://a", "headers": {"Key": "k\n"}}}}`: `header "Key"`,
		"{\n  \"mcpServers\": {\n    a: 1}}":                                    "line 3",
		`[]`:                                                                    `"mcpServers"`,
		`{"mcpServers": {"a": {}}}`:                                             `server "a": it needs either a command or a url`,
		`{"mcpServers": {"a": {"command": "x", "args": "-y"}}}`:                 "args cannot have a JSON string",
		`{"mcpServers": {"a": {"command": "x", "args": [null]}}}`:               "cannot have a JSON null",
		`{"mcpServers": {"a": {"command": "x", "args": ["${NOT_SET}"]}}}`:       "${NOT_SET} names no variable",
		`{"mcpServers": {"a": {"url": "example.com"}}}`:                         "http://",
		`{"mcpServers": {"a": {"url": "http://a", "type": "ws"}}}`:              `type "ws"`,
		`{"mcpServers": {"a": {"command": "x"}, "a": {"command": "y"}}}`:        `"a" is repeated`,
		"{\"mcpServers\": {\"a\": {\"command\": \"caf\xe9\"}}}":                 "UTF-8",
		strings.Repeat("[", 1<<20):                                              "limit",
	} {
		_, err := parseServers([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestLimitsOfTheServersFile(t *testing.T) {
	const one = `{"mcpServers": {"a": {"command": "x"}}, "more": [%s]}`
	for most, fill := range map[int]func(n int) string{
		16 << 20: func(n int) string { return strings.Repeat(" ", n-len(one)+len("%s")) },
		100_000:  func(n int) string { return strings.Repeat("[],", n-4) },
	} {
		_, err := parseServers(fmt.Appendf(nil, one, fill(most)))
		require.NoError(t, err)
		_, err = parseServers(fmt.Appendf(nil, one, fill(most+1)))
		assert.ErrorContains(t, err, "limit of 16 MiB and 100,000")
	}
}

func FuzzServersFile(f *testing.F) {
	f.Add([]byte(serversFile))
	f.Add([]byte(`{"servers": {"a": {"command": "x", "args": [1, "${A:-b}"], "env": {"A": true}}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		servers, err := parseServers(text)
		for _, s := range servers {
			require.NoError(t, s.check())
		}
		if json.Valid(text) { // then a comment, a byte-order mark and other line ends change nothing
			same, sameErr := parseServers([]byte("\ufeff// mine\r\n" + strings.ReplaceAll(string(text), "\n", "\r\n")))
			require.Equal(t, err == nil, sameErr == nil)
			require.Equal(t, servers, same)
		}
	})
}
