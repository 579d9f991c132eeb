// Package reload notices when the file of the policy in force has been saved.
package reload

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/stilegate/stilegate/policy"
)

const (
	lookEvery = 100 * time.Millisecond
	// settleFor is how long a file must stay as it is before it counts as saved.
	settleFor = time.Second
)

// A sighting is a file as it was seen at one time.
type sighting struct {
	path string
	info fs.FileInfo // nil if it was not there
}

func look(path string) sighting {
	info, _ := os.Stat(path)
	return sighting{path, info}
}

func (s sighting) same(t sighting) bool {
	if s.path != t.path || s.info == nil || t.info == nil {
		return s.path == t.path && s.info == nil && t.info == nil
	}
	return os.SameFile(s.info, t.info) && s.info.Size() == t.info.Size() && s.info.ModTime().Equal(t.info.ModTime()) && s.info.Mode() == t.info.Mode()
}

// isStream reports whether the policy came through a pipe, which can be read only once.
func (s sighting) isStream() bool { return s.info != nil && !s.info.Mode().IsRegular() }

// holds saves compiling a file that has not changed.
func (s sighting) holds(text string) bool {
	if s.info == nil || s.info.Size() != int64(len(text)) {
		return false
	}
	content, _ := os.ReadFile(s.path)
	return string(content) == text
}

// ErrReplaced is what Replace returns if old is no longer in force.
var ErrReplaced = errors.New("another policy has gone live in the meantime")

// A Watcher keeps a gate's policy the same as its file.
type Watcher struct {
	InForce func() *policy.Policy
	Replace func(ctx context.Context, old, next *policy.Policy) error
	Refused func(cause error) // is told once of a saved file that does not go live
}

// Run watches until ctx ends. It looks by name, and so
// also sees a file that is renamed into place, and a link that is turned.
func (w Watcher) Run(ctx context.Context) {
	var last, handled sighting
	var since time.Time
	for {
		pause := lookEvery
		if inForce := w.InForce(); inForce.Path() == "" {
			pause = settleFor
		} else if now := look(inForce.Path()); !now.same(last) || !now.same(handled) && !now.isStream() && beingWritten(now.path) {
			last, since = now, time.Now()
		} else if !now.same(handled) && time.Since(since) >= settleFor && w.reload(ctx, inForce, now) {
			handled = now
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// reload puts a file that has settled in force, or says why not. It reports
// whether it is done with that state of the file.
func (w Watcher) reload(ctx context.Context, inForce *policy.Policy, file sighting) bool {
	if file.isStream() || file.holds(inForce.Source()) {
		return true
	}
	p, err := policy.Load(file.path)
	if !look(file.path).same(file) {
		return false
	}
	switch {
	case err != nil:
	case p.ID() == inForce.ID():
		return true
	case cutShort(p.Source(), inForce.Source()):
		err = fmt.Errorf("%s stops in the middle of a line, as if its writer had died: if it is whole, end it with a line break", file.path)
	default:
		err = w.Replace(ctx, inForce, p)
	}
	if errors.Is(err, ErrReplaced) || ctx.Err() != nil {
		return false
	}
	if err != nil {
		w.Refused(err)
	}
	return true
}

// cutShort reports whether text is the start of whole, up to some point within a line.
func cutShort(text, whole string) bool {
	rest, isStart := strings.CutPrefix(whole, text)
	line, _, _ := strings.Cut(rest, "\n")
	return isStart && !strings.HasSuffix(text, "\n") && strings.TrimSpace(line) != ""
}
