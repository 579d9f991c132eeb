package enforce

import (
	"context"
	"fmt"
	"strings"

	"github.com/stilegate/stilegate/enforce/internal/canon"
	"github.com/stilegate/stilegate/enforce/sandbox"
	"github.com/stilegate/stilegate/verdict"
)

var guardSandbox = guard{verdict.GuardSandbox, verdict.Deny, verdict.Medium}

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
	of := r.call
	c := &Call{
		request: request{tool: tool}, at: of.gate.store.Now(), ctx: context.WithoutCancel(r.ctx),
		gate: of.gate, edition: of.edition, session: of.session, standing: of.standing, isolation: of.isolation,
	}
	c.decision = *guardSandbox.because(fmt.Sprintf("The sandbox refused %s, in the command of decision %s.", what, of.receipt.ID))
	c.decision.Policy = of.decision.Policy
	c.given, _ = canon.Marshal(map[string]any{key: strings.ToValidUTF8(b.Target, "\uFFFD")}) // a string always has a JSON form
	if c.guarded((*Call).record); c.fault != nil {
		r.kill(fmt.Errorf("the command was killed, since the gate could not record what its sandbox refused: %w", c.fault))
	}
}
