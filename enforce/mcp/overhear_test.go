package mcp

import (
	"slices"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/stretchr/testify/require"
)

func FuzzEventsInAnyPieces(f *testing.F) {
	const stream = ": hello\r\n\r\nid: 1\r\ndata: {\"jsonrpc\": \"2.0\",\r\ndata: \"method\": \"notifications/a\"}\r\n\r\n" +
		"data:{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":\"notifications\"}\n\nevent: message\ndata:{\"jsonrpc\":\"2.0\",\"method\":\"notifications/b\"}\n\n"
	methods := func(text []byte, size int) (all []string) {
		e := events{overhear: func(r *jsonrpc.Request) bool { all = append(all, r.Method); return true }}
		for piece := range slices.Chunk(text, size) {
			_, _ = e.Write(piece)
		}
		return all
	}
	require.Equal(f, []string{"notifications/a", "notifications/b"}, methods([]byte(stream), len(stream)))
	f.Add([]byte(stream), uint8(0))
	f.Add([]byte(stream), uint8(6))
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		require.Equal(t, methods(text, len(text)+1), methods(text, int(size)+1))
	})
}
