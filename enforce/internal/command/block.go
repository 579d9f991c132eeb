package command

import (
	"encoding/json"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// Describe returns what the sandbox refused as a call of the nearest tool, and
// in words that quote nothing of the agent's.
func Describe(b sandbox.Block) (tool string, args json.RawMessage, what string) {
	tool, key, what := verdict.Exec, string(b.Op), "the system call "+b.Target
	switch b.Op {
	case sandbox.Read:
		tool, key, what = verdict.FileRead, "path", "reading a file"
	case sandbox.Write:
		tool, key, what = verdict.FileWrite, "path", "changing a file"
	case sandbox.Connect:
		tool, key, what = verdict.HTTP, "address", "a connection that did not go through its proxy"
	case sandbox.Limit:
		what = "going past the limit on " + b.Target
	}
	args, _ = canon.Marshal(map[string]any{key: strings.ToValidUTF8(b.Target, "\uFFFD")}) // a string always has a JSON form
	return tool, args, what
}
