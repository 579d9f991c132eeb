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
	ids     map[string]bool // true if this process used it
	sweepAt int             // the size at which to drop those that have expired
}

func newSpent(holdFor time.Duration) *spent {
	return &spent{holdFor: holdFor, ids: map[string]bool{}}
}

// add notes a request that has ended, and reports whether this process had used
// it before. That another goroutine has seen a use does not count as one.
func (s *spent) add(id string, usedHere bool, now time.Time) (again bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ids) >= s.sweepAt {
		maps.DeleteFunc(s.ids, func(id string, _ bool) bool { return age(id, now) >= s.holdFor })
		s.sweepAt = 2 * len(s.ids)
	}
	again = s.ids[id]
	s.ids[id] = again || usedHere
	return again
}

func (s *spent) has(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ended := s.ids[id]
	return ended
}
