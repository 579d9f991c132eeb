package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
)

// Two live copies of a state would each grant the whole of every cap, and fork
// the log. So gates share the lock on usersFile, which a move takes alone. Until
// the move is complete the target has movingKey, and from then on the folder has
// movedFile. A gate opens neither.
const (
	usersFile = "users.lock"
	movingKey = "store/moving"
	movedFile = "moved"
)

// enterFolder keeps the state from being moved until leave is called.
func (c *Location) enterFolder() (leave func() error, err error) {
	lock := flock.New(filepath.Join(c.Dir, usersFile))
	if free, err := lock.TryRLock(); err != nil {
		return nil, err
	} else if !free {
		return nil, fmt.Errorf("the state in %s is being moved to a database", c.Dir)
	}
	if err := c.stillHere(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock.Close, nil
}

// seizeFolder keeps gates out until the result is closed.
func (c *Location) seizeFolder() (io.Closer, error) {
	lock := flock.New(filepath.Join(c.Dir, usersFile))
	free, err := lock.TryLock()
	if err == nil && !free {
		err = errors.New("a gate is still using the folder: stop it, and copy again")
	}
	return lock, err
}

func (c *Location) markMoved(mark string) error {
	f, err := os.OpenFile(filepath.Join(c.Dir, movedFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "This state has moved to a database.\n%s\n", mark)
	return errors.Join(err, f.Sync(), f.Close())
}

// movedUnder reports whether the folder has moved to the target with this mark.
func (c *Location) movedUnder(mark string) bool {
	text, err := os.ReadFile(filepath.Join(c.Dir, movedFile))
	return err == nil && strings.Contains(string(text), mark)
}

// stillHere refuses a folder whose state has moved.
func (c *Location) stillHere() error {
	if c.has(movedFile) {
		return fmt.Errorf("the state in %s has moved to a database: name that instead", c.Dir)
	}
	return nil
}

// arrived refuses a store to which a state has not wholly moved.
func (c *Location) arrived(ctx context.Context) error {
	if c.Store == nil {
		return nil
	}
	return c.Store.View(ctx, func(r store.Reader) error {
		mark, err := r.Get(movingKey)
		if mark != nil {
			return errors.New("copying a state to this store was cut short: run it again")
		}
		return err
	})
}

// leftBehind is the log of a folder that has moved. It can be read, and no
// writer can open it.
type leftBehind struct {
	audit.Storage
	why error
}

func (l leftBehind) Update(context.Context, func(audit.Tx) error) error { return l.why }
