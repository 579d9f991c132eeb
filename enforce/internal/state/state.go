// Package state opens what a gate keeps: its secret, its store and its log, from
// a folder or from wherever the host has put them.
package state

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/store/sqlite"
)

const (
	defaultDir = ".stilegate"
	storeFile  = "state.db"
)

// A Location says where a state is. What it does not name is in the folder.
type Location struct {
	Dir    string
	Store  store.Store
	Log    audit.Storage
	Secret []byte
	LogKey crypto.Signer
}

// Folder returns dir, or else the default state folder.
func Folder(dir string) string { return cmp.Or(dir, defaultDir) }

// A State is an open one.
type State struct {
	Secret Secret
	Store  store.Store // which encrypts its values
	Log    *audit.Log  // nil if nothing is kept

	closers []func() error
}

// Dry returns a state that starts empty, keeps nothing and has no log.
func Dry() *State {
	s := store.NewMemory()
	return &State{Secret: newSecret(), Store: s, closers: []func() error{s.Close}}
}

// Open opens the state, and makes what is not there yet.
func (c *Location) Open(ctx context.Context, buffered bool) (*State, error) {
	s := new(State)
	if err := s.open(ctx, c, buffered); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *State) open(ctx context.Context, c *Location, buffered bool) (err error) {
	if err := cmp.Or(c.arrived(ctx), c.storeKept()); err != nil {
		return err
	}
	if c.Store == nil || c.Log == nil || c.Secret == nil {
		if err := makeFolder(c.Dir); err != nil {
			return fmt.Errorf("making the state folder: %w", err)
		}
	}
	if c.Store == nil || c.Log == nil {
		leave, err := c.enterFolder()
		if err != nil {
			return err
		}
		s.closers = append(s.closers, leave)
	}
	if s.Secret, err = c.ReadSecret(); errors.Is(err, fs.ErrNotExist) {
		s.Secret, err = makeSecret(c.Dir)
	}
	if err != nil {
		return err
	}

	plain := c.Store
	if plain == nil {
		if plain, err = sqlite.Open(filepath.Join(c.Dir, storeFile)); err != nil {
			return err
		}
		s.closers = append(s.closers, plain.Close)
	}
	if s.Store, err = store.Seal(ctx, plain, s.Secret.Key("store")); err != nil {
		return err
	}

	if s.Log, err = audit.Open(ctx, c.LogStorage(), audit.Options{Secret: s.Secret.LogKey(), Signer: c.LogKey, Buffered: buffered}); err != nil {
		return err
	}
	s.closers = append(s.closers, s.Log.Close)
	return nil
}

// Close publishes the log's checkpoint, and closes what Open opened.
func (s *State) Close() (err error) {
	for _, release := range slices.Backward(s.closers) {
		err = errors.Join(err, release())
	}
	return err
}

// Exists reports whether there is a state to open, or else why a new one would be wrong.
func (c *Location) Exists() (bool, error) {
	if c.Store != nil || c.has(storeFile) {
		return true, nil
	}
	return false, c.storeKept()
}

// LogStorage returns the log's storage. Close it unless it is c.Log.
func (c *Location) LogStorage() audit.Storage {
	if c.Log != nil {
		return c.Log
	}
	if err := c.stillHere(); err != nil {
		return leftBehind{audit.Dir(c.Dir), err}
	}
	return audit.Dir(c.Dir)
}
