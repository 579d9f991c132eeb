package enforce

import (
	"strings"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// recentCalls is what a session did last in this process, for those who must
// approve its next call. It copies, so that it keeps no large argument alive.
type recentCalls struct {
	mu    sync.Mutex
	count int
	ring  [6]struct {
		at           int64
		verdict      verdict.Verdict
		tool, length uint8
		text         [149]byte // the tool's name, then its arguments
	}
}

func (r *recentCalls) add(c *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := &r.ring[r.count%len(r.ring)]
	r.count++
	slot.at, slot.verdict = c.at.UnixNano(), c.decision.Verdict
	slot.tool = uint8(copy(slot.text[:], c.tool))
	if slot.length = slot.tool; !c.hashOnly {
		slot.length += uint8(copy(slot.text[slot.tool:], c.judged))
	}
}

func (r *recentCalls) list() (calls []approval.Recent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := max(0, r.count-len(r.ring)); i < r.count; i++ {
		slot := &r.ring[i%len(r.ring)]
		args := strings.ToValidUTF8(string(slot.text[slot.tool:slot.length]), "")
		if int(slot.length) == len(slot.text) {
			args += "…"
		}
		calls = append(calls, approval.Recent{
			Time: time.Unix(0, slot.at).UTC(), Tool: string(slot.text[:slot.tool]), Args: args, Verdict: slot.verdict,
		})
	}
	return calls
}
