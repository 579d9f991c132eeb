package audit

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/stilegate/stilegate/audit/internal/tiles"
	"github.com/stilegate/stilegate/audit/internal/vault"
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
		read := map[string][]byte{} // a proof takes many hashes from few tiles
		source := tiles.Source(func(name string, _ []byte) (data []byte, err error) {
			if data = read[name]; data == nil {
				data, err = l.view().read(name, nil)
				read[name] = data
			}
			return data, err
		})
		proof, err := tlog.ProveTree(tree.N, old.N, source.Hashes(tree.N))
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

// A census checks that each writer's entries are numbered 1, 2, 3 and so on. An
// outcome shows its id only at the start of a batch, and else follows on from
// the entry before it.
type census struct {
	counts map[[vault.WriterSize]byte]*uint64
	writer [vault.WriterSize]byte
	count  *uint64 // of writer
}

var idField = []byte(`","id":"`)

// ownID returns the id that follows an entry's kind.
func ownID(entry []byte) (id ID, ok bool) {
	at := len(`{"kind":"`)
	for ; at < len(entry) && entry[at] != '"'; at++ {
		if entry[at] == '\\' {
			at++
		}
	}
	text, ok := bytes.CutPrefix(entry[min(at, len(entry)):], idField)
	if !ok || len(text) < 2*len(id) {
		return id, false
	}
	_, err := hex.Decode(id[:], text[:2*len(id)])
	return id, err == nil
}

func (c *census) add(index int64, entry []byte) error {
	id, numbered := ownID(entry)
	if !numbered {
		if c.count != nil {
			*c.count++
		}
		return nil
	}
	if writer := [vault.WriterSize]byte(id[:]); c.count == nil || writer != c.writer {
		if c.counts[writer] == nil {
			c.counts[writer] = new(uint64)
		}
		c.writer, c.count = writer, c.counts[writer]
	}
	*c.count++
	switch n := binary.BigEndian.Uint64(id[8:]) & (1<<48 - 1); {
	case n > *c.count:
		return tiles.Corrupt("writer %x dropped entries: entry %d is its number %d, where %d is due", c.writer, index, n, *c.count)
	case n < *c.count:
		return tiles.Corrupt("writer %x repeated entries: entry %d is its number %d, where %d is due", c.writer, index, n, *c.count)
	}
	return nil
}
