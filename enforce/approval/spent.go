package approval

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"
)

// newID returns an id that sorts by time, and that a person can type.
func newID(now time.Time) string {
	return fmt.Sprintf("%013x-%s", now.UnixMicro(), strings.ToLower(rand.Text()[:8]))
}

// age returns how long ago a request was parked. People sign its id, and none of
// its other times, so whoever can write the store cannot make it younger.
func age(id string, now time.Time) time.Duration {
	digits, _, _ := strings.Cut(id, "-")
	micros, _ := strconv.ParseInt(digits, 16, 64) // what is no time makes it very old
	return now.Sub(time.UnixMicro(micros))
}

// spent holds the requests that this process knows to be used or rejected, until
// they expire. An older state that is put back does not bring them back.
type spent struct {
	holdFor time.Duration

	mu      sync.Mutex
	ids     map[string]bool
	sweepAt int // the size at which to drop those that have expired
}

func newSpent(holdFor time.Duration) *spent {
	return &spent{holdFor: holdFor, ids: map[string]bool{}}
}

// add reports whether the id is new.
func (s *spent) add(id string, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids[id] {
		return false
	}
	if len(s.ids) >= s.sweepAt {
		maps.DeleteFunc(s.ids, func(id string, _ bool) bool { return age(id, now) >= s.holdFor })
		s.sweepAt = 2 * len(s.ids)
	}
	s.ids[id] = true
	return true
}

func (s *spent) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ids[id]
}
