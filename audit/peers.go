package audit

import (
	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/tiles"
)

// witness checks that a signed tree starts with the last one that this log saw.
// Every writer has the signing key, so this is what keeps one from rewriting
// the history of all.
func (l *Log) witness(tree tlog.Tree) error {
	old := l.seen
	if tree.N < old.N {
		return tiles.Corrupt("%s: it went back from %d entries to %d", checkpointName, old.N, tree.N)
	}
	if old.N > 0 && tree != old {
		proof, err := tlog.ProveTree(tree.N, old.N, l.view().tiles().Hashes(tree.N))
		if err != nil {
			return err
		}
		if tlog.CheckTree(proof, tree.N, tree.Hash, old.N, old.Hash) != nil {
			return tiles.Corrupt("it was rewritten: its first %d entries are no longer those that this process saw signed", old.N)
		}
	}
	l.seen = tree
	return nil
}

// A mark is how much a log had written at one moment.
type mark struct {
	end     int64 // the index after its last entry
	backlog int
}

// publishedByPeer reports whether another process has published since this one
// last looked, and has covered all that this one had written by then. So a fleet
// publishes about as often as one process does.
func (l *Log) publishedByPeer() bool {
	l.updating.Lock()
	defer l.updating.Unlock()
	l.mu.Lock()
	backlog := l.backlog
	l.mu.Unlock()
	if backlog == 0 || backlog >= publishAt || l.Err() != nil {
		return false
	}
	now, before := mark{l.end.Load(), backlog}, l.seen.N
	if _, head, err := l.view().checkpoint(); err != nil || head.N <= before || head.N < l.marked.end {
		return false
	}
	// Whatever is wrong is for the publishing to report, which reads under the lock.
	ring, err := l.view().ring()
	if err == nil {
		_, err = l.head(ring)
	}
	if err != nil {
		return false
	}
	if l.seen.N >= now.end {
		l.marked = now
	}
	now.backlog -= l.marked.backlog
	l.published(l.marked.backlog)
	l.marked = now
	return true
}

// published takes bytes off the backlog. The caller holds l.updating.
func (l *Log) published(bytes int) {
	l.marked = mark{}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backlog -= bytes
	l.room.Broadcast()
}
