// Package recent keeps what a session did last in this process, for those who
// must approve its next call.
package recent

import (
	"strings"
	"sync"
	"time"

	"github.com/stilegate/stilegate/enforce/approval"
	"github.com/stilegate/stilegate/verdict"
)

// Calls holds the starts of the last few. It copies, so that it keeps no large
// argument alive. It is safe for concurrent use.
type Calls struct {
	mu    sync.Mutex
	count int
	ring  [6]struct {
		at           int64
		verdict      verdict.Verdict
		tool, length uint8
		text         [149]byte // the tool's name, then its arguments
	}
}

// Add notes a call.
func (r *Calls) Add(at time.Time, tool string, args []byte, v verdict.Verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := &r.ring[r.count%len(r.ring)]
	r.count++
	slot.at, slot.verdict = at.UnixNano(), v
	slot.tool = uint8(copy(slot.text[:], tool))
	slot.length = slot.tool + uint8(copy(slot.text[slot.tool:], args))
}

// List returns the calls, oldest first.
func (r *Calls) List() (calls []approval.Recent) {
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
