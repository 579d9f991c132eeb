package enforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
)

const (
	defaultDir = ".stilegate"
	storeFile  = "state.db"
)

// openState opens the store and the log that the configuration names, and
// takes from the state folder whatever it does not.
func (g *Gate) openState(ctx context.Context) (secret, error) {
	c := &g.config
	if err := cmp.Or(c.arrived(ctx), c.storeKept()); err != nil {
		return nil, err
	}
	if c.Store == nil || c.Log == nil || c.Secret == nil {
		if err := makeStateDir(c.Dir); err != nil {
			return nil, fmt.Errorf("making the state folder: %w", err)
		}
	}
	if c.Store == nil || c.Log == nil {
		leave, err := c.enterFolder()
		if err != nil {
			return nil, err
		}
		g.closers = append(g.closers, leave)
	}
	secret, err := c.secret()
	if errors.Is(err, fs.ErrNotExist) {
		secret, err = makeSecret(c.Dir)
	}
	if err != nil {
		return nil, err
	}

	plain := c.Store
	if plain == nil {
		if plain, err = sqlite.Open(filepath.Join(c.Dir, storeFile)); err != nil {
			return nil, err
		}
		g.closers = append(g.closers, plain.Close)
	}
	if g.store, err = store.Seal(ctx, plain, secret.key("store")); err != nil {
		return nil, err
	}

	log, err := audit.Open(ctx, c.logStorage(), audit.Options{Secret: secret.logKey(), Signer: c.LogKey, Buffered: c.Buffered})
	if err != nil {
		return nil, err
	}
	g.log = recorder{log, g.store.Now}
	g.closers = append(g.closers, log.Close)
	return secret, nil
}

// storeKept refuses a folder that has its log and has lost its store. A gate
// makes the store first, so looking for the log first is safe in a race.
func (c *Config) storeKept() error {
	if c.Store != nil {
		return nil
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "log", "checkpoint")); err != nil {
		return nil // opening the log tells of any damage
	}
	if info, err := os.Stat(filepath.Join(c.Dir, storeFile)); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0) {
		return nil
	}
	return cmp.Or(c.stillHere(), fmt.Errorf("%s has a log, but its %s is missing or empty, and a new one would forget all spending, labels and freezes: "+
		"put the file back or name the store that was used, or to start afresh move the folder away, where its log can still be read", c.Dir, storeFile))
}

// makeStateDir makes a new or empty folder private, and keeps it out of git. A
// folder that holds other files is not the gate's to change; what the gate
// writes there is private file by file.
func makeStateDir(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	ignore := filepath.Join(dir, ".gitignore")
	own := 0
	if info, err := os.Lstat(ignore); err == nil && info.Size() == 0 {
		own++ // a full disk or a crash cut the last try short
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > own {
		return err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

func (c *Config) logStorage() audit.Storage {
	if c.Log != nil {
		return c.Log
	}
	if err := c.stillHere(); err != nil {
		return leftBehind{audit.Dir(c.Dir), err}
	}
	return audit.Dir(c.Dir)
}

// Audit returns what package audit needs to read the log of a gate with this
// configuration. It changes nothing and needs no policy. The secret is nil if
// there is none to be had, as in an assessor's copy: such a log can be verified
// and listed, but its kept content cannot be read.
func (c Config) Audit() (storage audit.Storage, logSecret []byte, err error) {
	c.Dir = cmp.Or(c.Dir, defaultDir)
	secret, err := c.secret()
	if errors.Is(err, fs.ErrNotExist) {
		return c.logStorage(), nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	return c.logStorage(), secret.logKey(), nil
}
