// Package strikes notices an agent that keeps running into one rule.
package strikes

import (
	"slices"
	"sync"
	"time"

	"github.com/stilegate/stilegate/verdict"
)

const (
	repeatAfter  = 5
	repeatWithin = 10 * time.Minute
	maxStrikes   = 100_000 // pairs of agent and rule

	// Text says what a run of denials is.
	Text = "The rule has denied this agent 5 times within 10 minutes."
)

// noStrike are the denials that say nothing of an agent's persistence. One
// command can run into its sandbox many times.
var noStrike = []string{verdict.GuardFrozen, verdict.GuardFault, verdict.GuardSandbox}

// A Counter counts this process's denials by agent and rule.
type Counter struct {
	mu     sync.Mutex
	counts map[[2]string]strike
}

// A strike holds the times of the latest denials, oldest first.
type strike [repeatAfter - 1]int64

// Add notes a denial, and reports whether it completes a run.
func (s *Counter) Add(agent, rule string, at time.Time) bool {
	if slices.Contains(noStrike, rule) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil || len(s.counts) >= maxStrikes {
		s.counts = map[[2]string]strike{}
	}
	key, now := [2]string{agent, rule}, at.UnixMilli()
	old := s.counts[key]
	if old[0] != 0 && now-old[0] <= repeatWithin.Milliseconds() {
		delete(s.counts, key)
		return true
	}
	copy(old[:], old[1:])
	old[len(old)-1] = now
	s.counts[key] = old
	return false
}
