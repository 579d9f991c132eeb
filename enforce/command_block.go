package enforce

import (
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/internal/guard"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

// logBlock records what the sandbox refused as a denial of the nearest tool.
func (r *run) logBlock(b sandbox.Block) {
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
	args, _ := canon.Marshal(map[string]any{key: strings.ToValidUTF8(b.Target, "\uFFFD")}) // a string always has a JSON form
	c := r.call.addendum(tool, args, guard.Sandbox.Because(fmt.Sprintf("The sandbox refused %s, in the command of decision %s.", what, r.call.receipt.ID)))
	if c.Guarded(c.record); c.Fault != nil {
		r.kill(fmt.Errorf("the command was killed, since the gate could not record what its sandbox refused: %w", c.Fault))
	}
}
