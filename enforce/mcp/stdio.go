package mcp

import (
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// ownStdio is the transport to a client on this process's standard input and output.
// It calls left when the input ends.
func ownStdio(left func()) sdk.Transport {
	return &lines{in: os.Stdin, out: os.Stdout, limit: maxMessage, parting: newParting(left), end: func() error { return nil }, stray: func([]byte) error {
		// One write, so that it cannot come in the middle of another.
		_, err := os.Stdout.WriteString(`{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is no JSON-RPC message"}}` + "\n")
		return err
	}}
}
