package mask

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMasks(t *testing.T) {
	made := strings.Repeat("Q7", 20) // stands for X below
	for in, want := range map[string]string{
		`{"headers":{"Authorization":["Basic X"],"Accept":"*/*"}}`: `{"headers":{"Authorization":["#"],"Accept":"*/*"}}`,
		`{"\u0070assword" : 1234, "n":1e5}`:                        `{"\u0070assword" : "#", "n":1e5}`,
		`{"credentials":{"a":"X","b":["X"]},"c":"d"}`:              `{"credentials":{"a":"#","b":["#"]},"c":"d"}`,
		`{"env":{"AWS_SECRET_ACCESS_KEY":"X","apiKey":"X"}}`:       `{"env":{"AWS_SECRET_ACCESS_KEY":"#","apiKey":"#"}}`,
		`[{"name":"X-Api-Key","value":"X"},["Cookie","X"]]`:        `[{"name":"X-Api-Key","value":"#"},["Cookie","#"]]`,
		`{"argv":["gh","--token","X","-u","a:X"]}`:                 `{"argv":["gh","--token","#","-u","#"]}`,
		`"curl -H 'Authorization: Bearer X' a.example"`:            `"curl -H 'Authorization: #' a.example"`,
		`"curl -u ann:X --password X a.example"`:                   `"curl -u ann:# --password # a.example"`,
		`"https://ann:X@a.example/?access_token=X"`:                `"https://ann:#@a.example/?access_token=#"`,
		`{"body":"{\"client_secret\": \"X Y\", \"a\": 1}"}`:        `{"body":"{\"client_secret\": #, \"a\": 1}"}`,
		`"a sk-ant-X ghp_X xoxb-X AIzaX eyJX.X.X b"`:               `"a # # # # # b"`,
		`{"AKIA` + made[:16] + `":1}`:                              `{"#":1}`,
		`"a -----BEGIN EC PRIVATE KEY-----\nX"`:                    `"a #"`,
		`"É curl --cookie X?key=X,sk-X monkey"`:                    `"É curl --cookie #,# monkey"`,
		`{broken token=X`:                                          `"{broken token=#"`,
	} {
		in = strings.ReplaceAll(strings.ReplaceAll(in, "X", made), made+"-Api", "X-Api")
		assert.Equal(t, strings.ReplaceAll(want, "#", Masked), string(JSON([]byte(in))))
	}
}

func TestLeavesOrdinaryTextAlone(t *testing.T) {
	for _, in := range []string{
		`{"max_tokens":100,"key":"a","order":12345678901234567890,"token":null}`,
		`{"labels":["top-secret","pii"],"carried":["api-key","b"]}`,
		`{"rule":"budget:tokens","reason":"The token is needed: ask for a task-of-some-great-length."}`,
		`"https://a.example:8080/x@y"`,
	} {
		assert.Equal(t, in, string(JSON([]byte(in))))
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"token":[1,"a\"",{"b":-2e3}],"c":["--user","x"]}`))
	f.Fuzz(func(t *testing.T, data []byte) { require.True(t, len(data) == 0 || json.Valid(JSON(data))) })
}

// Whatever text comes before and after it, a credential of a known format is hidden.
func FuzzText(f *testing.F) {
	f.Add("curl -u a:", `" --token`)
	f.Add("Authorization: [masked]", "-----END ")
	f.Fuzz(func(t *testing.T, before, after string) {
		const body = "Q7Q7Q7Q7Q7Q7Q7Q7Q7Q7Q7Q7"
		if strings.Contains(before+after, "Q7") {
			t.Skip()
		}
		require.NotContains(t, Text(before+" ghp_"+body+" "+after), body)
	})
}
