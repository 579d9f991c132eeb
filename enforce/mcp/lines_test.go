package mcp

import (
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLines(t *testing.T) {
	call := func(id string) string { return `{"jsonrpc":"2.0","id":` + id + `,"method":"ping"}` }
	var out strings.Builder
	var strays []string
	conn, err := (&lines{
		in:  strings.NewReader("\ufeff" + call("1") + "\r\n\nhello\n[]\n[" + call("2") + "," + call("3") + "]\n[" + call("4") + ",5]"),
		out: &out, limit: 1 << 20, end: func() error { return nil },
		stray: func(line []byte) error { strays = append(strays, string(line)); return nil },
	}).Connect(t.Context())
	require.NoError(t, err)
	for range 3 {
		message, err := conn.Read(t.Context())
		require.NoError(t, err)
		require.NoError(t, conn.Write(t.Context(), &jsonrpc.Response{ID: message.(*jsonrpc.Request).ID, Result: []byte("{}")}))
	}
	_, err = conn.Read(t.Context())
	assert.ErrorIs(t, err, io.EOF)
	assert.Len(t, strays, 3)
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"result":{}}`+"\n"+`[{"jsonrpc":"2.0","id":2,"result":{}},{"jsonrpc":"2.0","id":3,"result":{}}]`+"\n", out.String())
}
