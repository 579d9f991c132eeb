package faulttest

import (
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/stilegate/stilegate/audit"
)

// A witness keeps what really happened, apart from all that the gate keeps.
type witness struct {
	mu       sync.Mutex
	acts     []act
	shown    map[shown]bool
	approved map[string]bool
	parent   *json.Encoder // in a child process, is told of each sighting before its effect
}

// A sighting is an act, a result that is shown, or an approval about to be given.
type sighting struct {
	Process  int
	Act      *act
	Shown    *shown
	Approved string // the held call
}

// An act is a tool's run.
type act struct {
	call
	Tool, Judged string
	At           time.Time
	Entry        audit.ID
	Durable      int64 // entries that were synced when it began
}

// shown says that a session's agent has been given a tool's result.
type shown struct{ Session, Tool string }

func (w *witness) see(s sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parent != nil {
		s.Process = os.Getpid()
		if err := w.parent.Encode(s); err != nil {
			panic(err)
		}
	}
	if w.shown == nil {
		w.shown, w.approved = map[shown]bool{}, map[string]bool{}
	}
	switch {
	case s.Act != nil:
		w.acts = append(w.acts, *s.Act)
	case s.Shown != nil:
		w.shown[*s.Shown] = true
	case s.Approved != "":
		w.approved[s.Approved] = true
	}
}

// ran counts the acts by tool.
func (w *witness) ran() map[string]int {
	counts := map[string]int{}
	for _, a := range w.acts {
		counts[a.Tool]++
	}
	return counts
}

// tell notes that one session's agent has learnt what another's knows of these tools.
func (w *witness) tell(from, to string, tools ...string) {
	for _, tool := range tools {
		w.mu.Lock()
		knows := w.shown[shown{from, tool}]
		w.mu.Unlock()
		if knows {
			w.see(sighting{Shown: &shown{to, tool}})
		}
	}
}
