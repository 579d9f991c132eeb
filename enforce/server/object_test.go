package server

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzEvaluation holds what is judged to what a proxy that uses encoding/json, which
// ignores letter case and keeps the last of two keys, takes the same request for.
func FuzzEvaluation(f *testing.F) {
	const rest = `"action": {"name": "call", "properties": {"a": [1, "}"]}}, "resource": {"type": "tool", "id": "r\u00e9fund"}`
	f.Add(`{"subject": {"type": "agent", "id": "ada", "properties": {"role": "clerk"}}, ` + rest + `}`)
	f.Add(`{"subject": {"type": "agent", "id": "ada", "ID": "bob"}, ` + rest + `}`)
	f.Add(`{"subject": {"type": "a", "id": "b"}, "action": {"name": "read", "properties": { }}, "resource": {"type": "doc", "id": "1"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		body, err := readBody(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text)))
		if err != nil {
			return
		}
		q := readEvaluation(body)
		if *body.err != nil {
			return
		}
		var want struct {
			Subject struct {
				ID         string
				Properties struct{ Role string }
			}
			Action struct {
				Name       string
				Properties json.RawMessage
			}
			Resource struct{ Type, ID string }
		}
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &want))
		require.Equal(t, want.Subject.ID, q.agent.ID)
		require.Equal(t, want.Subject.Properties.Role, q.agent.Role)
		if want.Resource.Type != "tool" {
			require.Equal(t, want.Action.Name, q.tool)
			require.True(t, json.Valid(q.args))
			return
		}
		require.Equal(t, want.Resource.ID, q.tool)
		if string(want.Action.Properties) != "null" {
			require.Equal(t, string(want.Action.Properties), string(q.args))
		}
	})
}
