package mcp

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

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

func readLines(t *testing.T, in io.Reader, limit int) (messages []jsonrpc.Message, _ error) {
	conn, err := (&lines{in: in, limit: limit, stray: func([]byte) error { return nil }}).Connect(t.Context())
	require.NoError(t, err)
	for {
		message, err := conn.Read(t.Context())
		if err != nil {
			return messages, err
		}
		messages = append(messages, message)
	}
}

func TestALineAtTheLimitAndPastIt(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	full := strings.Repeat(" ", maxMessage-len(ping)) + ping + "\n"
	messages, err := readLines(t, strings.NewReader(full+" "+full), maxMessage)
	assert.Len(t, messages, 1)
	assert.ErrorContains(t, err, "limit of 17 MiB")
}

// FuzzLines holds a stream that comes a byte at a time to one that is split whole.
func FuzzLines(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"a"}` + "\r\nbanner\n\n" + `[{"jsonrpc":"2.0","id":"b","result":{}},{"jsonrpc":"2.0","method":"c"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		var want []jsonrpc.Message
		for line := range strings.Lines(text) {
			line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
			texts := []json.RawMessage{[]byte(line)}
			if strings.HasPrefix(line, "[") && json.Unmarshal([]byte(line), &texts) != nil {
				continue
			}
			before := len(want)
			for _, text := range texts {
				message, err := jsonrpc.DecodeMessage(text)
				if err != nil {
					want = want[:before]
					break
				}
				want = append(want, message)
			}
		}
		got, err := readLines(t, iotest.OneByteReader(strings.NewReader(text)), maxMessage)
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, append([]jsonrpc.Message{}, want...), append([]jsonrpc.Message{}, got...))
	})
}

func TestAListAtTheLimitAndPastIt(t *testing.T) {
	list := func(n int) ([]*int, error) {
		return gather(func(yield func(*int, error) bool) {
			for i := 0; i < n && yield(&i, nil); {
				i++
			}
		})
	}
	all, err := list(100_000)
	require.NoError(t, err)
	assert.Len(t, all, 100_000)
	_, err = list(100_001)
	assert.ErrorContains(t, err, "limit of 100000")
}
